#include <arrow/io/file.h>
#include <arrow/ipc/reader.h>
#include <arrow/memory_pool.h>
#include <fmt/core.h>
#include <parquet/arrow/reader.h>

#include <algorithm>
#include <deque>

#include "core/fail.hpp"
#include "core/memory.hpp"
#include "formats/arrow/module/arrow_cells.hpp"
#include "formats/arrow/module/parts.hpp"
#include "formats/cells.hpp"
#include "formats/expansion.hpp"
#include "formats/json.hpp"
#include "formats/table_start.hpp"

namespace levin::formats {
namespace {

// What Arrow may hold at once for one file: the pages of each column, and a few batches of rows.
constexpr std::int64_t kMaxBytes = std::int64_t{2} << 30;

bool nests_within(const arrow::DataType& type, int levels) {
  const auto fits = [&](const auto& field) { return nests_within(*field->type(), levels - 1); };
  return levels > 0 && std::ranges::all_of(type.fields(), fits);
}

// About a megabyte, going by the sizes that the file states.
std::int64_t rows_in_a_batch(const parquet::FileMetaData& file) {
  constexpr double kBatchBytes = 1 << 20;
  double widest = 1;
  for (int i = 0; i < file.num_row_groups(); ++i) {
    const auto group = file.RowGroup(i);
    widest = std::max(widest, static_cast<double>(group->total_byte_size()) /
                                  std::max(static_cast<double>(group->num_rows()), 1.0));
  }
  return static_cast<std::int64_t>(std::clamp(kBatchBytes / widest, 1.0, 1024.0));
}

class ArrowRows final : public RowSource {
 public:
  ArrowRows(const std::filesystem::path& path, const std::string& name) : RowSource(name, "row") {
    guarded([&] { open(path); });
    if (schema_->num_fields() == 0) refuse("{} has no columns", name);
    for (const auto& field : schema_->fields()) {
      if (!nests_within(*field->type(), kMaxJsonDepth))
        refuse("{}: the column \"{:.60}\" nests deeper than {} levels", name, field->name(), kMaxJsonDepth);
      columns_.emplace_back(trimmed(column_name(*field)));
    }
    classes_ = class_names_in(*schema_);
    read_first_rows();
  }

  const Cells& columns() const override { return columns_; }
  Cells class_names(std::size_t column) const override { return classes_[column]; }

  std::optional<Row> next() override {
    std::optional<Row> row = ahead_.empty() ? read_row() : std::move(ahead_.front());
    if (!ahead_.empty()) ahead_.pop_front();
    if (row) rows_given_ = row->line;
    return row;
  }

  std::optional<bool> has_more_rows_than(std::int64_t count) const override {
    return total_rows_ ? std::optional(*total_rows_ > count) : std::nullopt;
  }

  std::optional<double> share_read() const override {
    const auto share = [](std::int64_t part, std::int64_t whole) {
      return std::clamp(static_cast<double>(part) / std::max(static_cast<double>(whole), 1.0), 0.0, 1.0);
    };
    if (total_rows_) return share(rows_given_, *total_rows_);
    return share(stream_->Tell().ValueOr(0), size_) * share(rows_given_, rows_loaded_);
  }

  std::int64_t stored_bytes_read() const override {
    return static_cast<std::int64_t>(share_read().value() * static_cast<double>(size_));
  }

 private:
  void check(const arrow::Status& status) const {
    if (status.IsOutOfMemory())
      refuse("{} needs more than the limit of {} for a page or a batch of rows", name(),
             format_bytes(kMaxBytes));
    if (!status.ok()) refuse_damage(status.message());
  }

  template <class T>
  T checked(arrow::Result<T> result) const {
    check(result.status());
    return std::move(result).ValueUnsafe();
  }

  [[noreturn]] void refuse_damage(std::string_view cause) const {
    refuse("cannot read {} as Parquet or Arrow: {:.200}", name(), cause.substr(0, cause.find('\n')));
  }

  // Parquet's own layer throws where Arrow's gives a status.
  template <class Work>
  void guarded(const Work& work) const {
    try {
      work();
    } catch (const parquet::ParquetStatusException& error) {
      check(error.status());
    } catch (const parquet::ParquetException& error) {
      refuse_damage(error.what());
    }
  }

  void open(const std::filesystem::path& path) {
    const std::shared_ptr<arrow::io::ReadableFile> file =
        checked(arrow::io::ReadableFile::Open(path.string(), pool_.get()));
    size_ = checked(file->GetSize());
    const std::string magic = checked(file->ReadAt(0, std::min<std::int64_t>(size_, 4)))->ToString();
    if (magic.starts_with("PAR")) return open_parquet(file);
    // Arrow's file is its stream, between eight bytes of magic and an index.
    check(file->Seek(magic == "ARRO" ? 8 : 0));
    arrow::ipc::IpcReadOptions options = arrow::ipc::IpcReadOptions::Defaults();
    options.memory_pool = pool_.get();
    options.use_threads = false;
    stream_ = file;
    batches_ = checked(arrow::ipc::RecordBatchStreamReader::Open(stream_, options));
    schema_ = batches_->schema();
  }

  // Pages are read as they are needed, so memory does not grow with a row group.
  void open_parquet(const std::shared_ptr<arrow::io::RandomAccessFile>& file) {
    parquet::ReaderProperties pages(pool_.get());
    pages.enable_buffered_stream();
    pages.set_page_checksum_verification(true);
    parquet::arrow::FileReaderBuilder builder;
    check(builder.Open(file, pages));
    const auto about = builder.raw_reader()->metadata();
    total_rows_ = about->num_rows();
    parquet::ArrowReaderProperties rows(/*use_threads=*/false);
    rows.set_pre_buffer(false);
    rows.set_batch_size(rows_in_a_batch(*about));
    parquet_ = checked(builder.memory_pool(pool_.get())->properties(rows)->Build());
    check(parquet_->GetSchema(&schema_));
    batches_ = checked(parquet_->GetRecordBatchReader());
  }

  void read_first_rows() {
    constexpr std::size_t kEnoughBytes = std::size_t{4} << 20;
    FirstRows& first = first_rows();
    const std::size_t most_rows = std::min(kSampleLines, FirstRows::kMostCells / columns_.size());
    for (std::size_t bytes = 0; ahead_.size() < most_rows && bytes < kEnoughBytes;) {
      std::optional<Row> row = read_row();
      first.are_all = !row;
      if (first.are_all) break;
      for (const std::string& cell : row->cells) bytes += cell.size();
      if (row->problem.empty()) first.rows.push_back(row->cells);
      ahead_.push_back(*std::move(row));
    }
  }

  bool load_batch() {
    std::shared_ptr<arrow::RecordBatch> rows;
    guarded([&] { check(batches_->ReadNext(&rows)); });
    if (!rows) return false;
    // Arrow's own files are not checked as they are read. Bad text is found row by row.
    check(stream_ ? rows->ValidateFull() : rows->Validate());
    rows_loaded_ += rows->num_rows();
    arrays_ = rows->columns();
    batch_ = std::make_shared<ArrowBatch>(pool_, rows->ReplaceSchemaMetadata(schema_->metadata()));
    index_ = 0;
    return true;
  }

  std::optional<Row> read_row() {
    while (!batch_ || index_ == batch_->rows->num_rows()) {
      if (!load_batch()) return std::nullopt;
    }
    const std::size_t width = columns_.size();
    Row row{.line = ++rows_read_,
            .cells = Cells(width),
            .json = Cells(width),
            .batch = batch_,
            .index_in_batch = index_++};
    std::size_t bytes = 0;
    for (std::size_t column = 0; column < width; ++column) {
      try {
        read_cell(*arrays_[column], row.index_in_batch, classes_[column], row.cells[column],
                  row.json[column]);
      } catch (const InputError& error) {
        row.problem = fmt::format("in the column \"{:.60}\", {}", columns_[column], error.what());
      }
      bytes += row.cells[column].size() + 1;
    }
    expansion_.add(bytes, size_, name(), "save it without compression and dictionaries");
    return row;
  }

  std::shared_ptr<arrow::MemoryPool> pool_ =
      std::make_shared<arrow::CappedMemoryPool>(arrow::system_memory_pool(), kMaxBytes);
  std::int64_t size_ = 0;
  std::shared_ptr<arrow::io::InputStream> stream_;  // For Arrow's own files.
  std::unique_ptr<parquet::arrow::FileReader> parquet_;
  std::shared_ptr<arrow::RecordBatchReader> batches_;
  std::shared_ptr<arrow::Schema> schema_;
  Cells columns_;
  std::vector<Cells> classes_;

  std::shared_ptr<const ArrowBatch> batch_;
  arrow::ArrayVector arrays_;
  std::int64_t index_ = 0;
  std::deque<Row> ahead_;
  ExpansionLimit expansion_;

  std::optional<std::int64_t> total_rows_;
  std::int64_t rows_loaded_ = 0;
  std::int64_t rows_read_ = 0;
  std::int64_t rows_given_ = 0;
};

}  // namespace

std::unique_ptr<RowSource> arrow_rows(const std::filesystem::path& file, const std::string& name) {
  return std::make_unique<ArrowRows>(file, name);
}

}  // namespace levin::formats
