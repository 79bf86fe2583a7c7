#include <arrow/array.h>
#include <arrow/buffer.h>
#include <arrow/compute/cast.h>
#include <arrow/io/interfaces.h>
#include <arrow/json/from_string.h>
#include <arrow/memory_pool.h>
#include <arrow/util/byte_size.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/arrow/writer.h>

#include <exception>

#include "core/fail.hpp"
#include "formats/arrow/module/parts.hpp"
#include "formats/cells.hpp"
#include "formats/json.hpp"
#include "formats/json_text.hpp"

namespace levin::formats {
namespace {

constexpr std::int64_t kBatchRows = 256;
constexpr std::int64_t kRowGroupBytes = std::int64_t{4} << 20;  // A row group is held until it is whole.

// Arrow's usual megabyte takes ten times that for each column, with the hash table of its dictionary.
constexpr std::int64_t kPageBytes = std::int64_t{32} << 10;

std::shared_ptr<arrow::DataType> type_like(std::string_view value) {
  if (value == OutputColumn::kInteger) return arrow::int64();
  if (value == OutputColumn::kNumber) return arrow::float64();
  if (value == OutputColumn::kBoolean) return arrow::boolean();
  if (value.starts_with('[')) return arrow::list(type_like(items_in(value).at(0)));
  if (!value.starts_with('{')) return arrow::utf8();
  arrow::FieldVector fields;
  for (const auto& [name, member] : members_in(value))
    fields.push_back(arrow::field(name, type_like(member)));
  return arrow::struct_(fields);
}

/// Arrow may write from a destructor, so the sink's exception waits for `rethrow`.
class SinkStream final : public arrow::io::OutputStream {
 public:
  explicit SinkStream(ByteSink sink) : sink_(std::move(sink)) {}

  arrow::Status Write(const void* data, std::int64_t size) override {
    try {
      if (!error_) sink_({static_cast<const char*>(data), static_cast<std::size_t>(size)});
    } catch (...) {
      error_ = std::current_exception();
    }
    position_ += size;
    return arrow::Status::OK();
  }

  arrow::Status Close() override { return arrow::Status::OK(); }
  bool closed() const override { return false; }
  arrow::Result<std::int64_t> Tell() const override { return position_; }

  void rethrow() const {
    if (error_) std::rethrow_exception(error_);
  }

 private:
  ByteSink sink_;
  std::int64_t position_ = 0;
  std::exception_ptr error_;
};

/// A column that Arrow has read is passed on as it is. Any other is made from its cells.
class ParquetWriter final : public TableWriter {
 public:
  ParquetWriter(OutputLayout layout, ByteSink sink)
      : layout_(std::move(layout)), stream_(std::make_shared<SinkStream>(std::move(sink))) {}

  void add(const Row& input, const OutputRow& answer) override {
    if (!writer_) open(input.batch.get());
    const bool goes_on = input.batch == batch_ && (!batch_ || input.index_in_batch == start_ + rows_);
    if (rows_ == kBatchRows || !goes_on) flush();
    if (rows_++ == 0) start_batch(input);
    std::size_t column = 0;
    for (const OutputLayout::Kept& kept : layout_.kept) add_cell(column++, input.cells[kept.source]);
    for (const std::string& cell : answer.cells) add_cell(column++, cell);
    vectors_.insert(vectors_.end(), answer.vector.begin(), answer.vector.end());
  }

  void finish() override {
    if (!writer_) open(nullptr);
    flush();
    check(writer_->Close());
  }

 private:
  void check(const arrow::Status& status) const {
    stream_->rethrow();
    if (!status.ok()) fail("cannot write Parquet: {:.200}", status.message());
  }

  template <class T>
  T checked(arrow::Result<T> result) const {
    check(result.status());
    return std::move(result).ValueUnsafe();
  }

  // For each kept column, the batch's own, or -1. Shards may have theirs in other orders.
  std::vector<int> sources_in(const ArrowBatch* batch) const {
    std::vector<int> sources;
    const int count = batch != nullptr ? batch->rows->num_columns() : 0;
    for (const OutputLayout::Kept& kept : layout_.kept) {
      const auto has_name = [&](int column) {
        return column < count &&
               folded(column_name(*batch->rows->schema()->field(column))) == folded(kept.source_name);
      };
      int source = static_cast<int>(kept.source);
      for (int other = 0; !has_name(source) && other < count; ++other) source = other;
      sources.push_back(has_name(source) ? source : -1);
    }
    return sources;
  }

  void open(const ArrowBatch* batch) {
    arrow::FieldVector fields;
    const std::vector<int> sources = sources_in(batch);
    for (std::size_t i = 0; i < sources.size(); ++i) {
      const OutputColumn& column = layout_.kept[i].column;
      const auto type =
          sources[i] < 0 ? type_like(column.type) : batch->rows->schema()->field(sources[i])->type();
      fields.push_back(arrow::field(column.name.empty() ? fmt::format("Unnamed: {}", i) : column.name, type));
    }
    for (const OutputColumn& column : layout_.answer)
      fields.push_back(arrow::field(column.name, type_like(column.type)));
    if (layout_.vector_width > 0)
      fields.back() = fields.back()->WithType(
          arrow::fixed_size_list(arrow::float32(), static_cast<int>(layout_.vector_width)));
    schema_ = arrow::schema(fields, class_labels_of(batch));
    lists_.resize(fields.size());

    parquet::WriterProperties::Builder pages;
    pages.memory_pool(pool_)->compression(arrow::Compression::SNAPPY)->enable_page_checksum();
    pages.data_pagesize(kPageBytes)->dictionary_pagesize_limit(kPageBytes);
    pages.disable_write_page_index();  // It would be held to the end, and grow with the file.
    const auto with_types = parquet::ArrowWriterProperties::Builder().store_schema()->build();
    writer_ = checked(parquet::arrow::FileWriter::Open(*schema_, pool_, stream_, pages.build(), with_types));
  }

  // Hugging Face's note keeps the names of a `ClassLabel`. That of pandas would name columns that are gone.
  static std::shared_ptr<const arrow::KeyValueMetadata> class_labels_of(const ArrowBatch* batch) {
    const auto notes = batch != nullptr ? batch->rows->schema()->metadata() : nullptr;
    if (!notes || !notes->Contains("huggingface")) return nullptr;
    return arrow::key_value_metadata({"huggingface"}, {notes->Get("huggingface").ValueOr("")});
  }

  void start_batch(const Row& first) {
    if (!batch_ || !first.batch || batch_->rows->schema() != first.batch->rows->schema())
      sources_ = sources_in(first.batch.get());
    sources_.resize(lists_.size(), -1);
    batch_ = first.batch;
    start_ = first.index_in_batch;
  }

  void add_cell(std::size_t column, const std::string& cell) {
    if (sources_[column] >= 0) return;
    const bool is_text = schema_->field(static_cast<int>(column))->type()->id() == arrow::Type::STRING;
    lists_[column]
        .append(rows_ == 1 ? "[" : ",")
        .append(cell.empty() ? "null"
                : is_text    ? quoted_for_json(cell)
                             : cell);
  }

  std::shared_ptr<arrow::Array> take_array(int column) {
    const auto& type = schema_->field(column)->type();
    if (layout_.vector_width > 0 && column == schema_->num_fields() - 1) {
      const std::int64_t count = std::ssize(vectors_);
      const auto values =
          std::make_shared<arrow::FloatArray>(count, arrow::Buffer::FromVector(std::exchange(vectors_, {})));
      return std::make_shared<arrow::FixedSizeListArray>(type, rows_, values);
    }
    if (sources_[column] < 0)
      return checked(arrow::json::ArrayFromJSONString(type, std::exchange(lists_[column], {}) + ']'));
    auto own = batch_->rows->column(sources_[column])->Slice(start_, rows_);
    if (own->type()->Equals(type)) return own;
    auto cast = arrow::compute::Cast(*own, type);
    if (cast.ok()) return *cast;
    refuse(
        "the column \"{:.60}\" holds {} in one file and {} in another; leave it out of `kept_columns`, or "
        "write CSV",
        schema_->field(column)->name(), type->ToString(), own->type()->ToString());
  }

  void flush() {
    if (rows_ == 0) return;
    arrow::ArrayVector arrays;
    for (int column = 0; column < schema_->num_fields(); ++column) arrays.push_back(take_array(column));
    if (group_bytes_ >= kRowGroupBytes) {
      check(writer_->NewBufferedRowGroup());
      pool_->ReleaseUnused();  // The next group's buffers do not fit the gaps that this one leaves.
      group_bytes_ = 0;
    }
    for (const auto& array : arrays) group_bytes_ += bytes_of(*array);
    check(writer_->WriteRecordBatch(*arrow::RecordBatch::Make(schema_, std::exchange(rows_, 0), arrays)));
  }

  static std::int64_t bytes_of(const arrow::Array& array) {
    if (array.type_id() == arrow::Type::DICTIONARY) return array.length() * 4;
    return arrow::util::ReferencedBufferSize(array).ValueOr(arrow::util::TotalBufferSize(array));
  }

  OutputLayout layout_;
  arrow::MemoryPool* pool_ = arrow::system_memory_pool();
  std::shared_ptr<SinkStream> stream_;
  std::shared_ptr<arrow::Schema> schema_;
  std::unique_ptr<parquet::arrow::FileWriter> writer_;
  std::int64_t group_bytes_ = 0;

  // The rows that wait to be written. They follow each other in one batch of the input, if that has batches.
  std::shared_ptr<const ArrowBatch> batch_;
  std::int64_t start_ = 0;
  std::int64_t rows_ = 0;
  std::vector<int> sources_;
  Cells lists_;  // For each column that is made from cells, a JSON list that is still open.
  std::vector<float> vectors_;
};

}  // namespace

std::unique_ptr<TableWriter> parquet_writer(OutputLayout layout, ByteSink sink) {
  return std::make_unique<ParquetWriter>(std::move(layout), std::move(sink));
}

}  // namespace levin::formats
