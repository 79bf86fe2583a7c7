// The TFRecord examples of Google's BERT, in which every list is padded with zeros to a fixed length.

#include "tasks/pretraining/records.hpp"

#include <algorithm>
#include <cmath>

#include "core/atomic_file.hpp"
#include "core/checksum.hpp"
#include "core/fail.hpp"
#include "core/files.hpp"
#include "core/random.hpp"
#include "formats/tfrecord.hpp"

namespace levin::tasks {
namespace {

using formats::TfExample;
using formats::TfRecordReader;
using Integers = std::vector<std::int64_t>;

// A field that BERT's own records lack, and that its readers pass over.
constexpr const char* kTokenizerField = "levin_tokenizer";

// The fingerprint of the vocabulary, and 1 if the tokenizer is cased.
Integers mark_of(const Tokenizer& tokenizer) {
  return {static_cast<std::int64_t>(tokenizer.vocabulary().fingerprint() >> 1),
          tokenizer.options().cased ? 1 : 0};
}

void stop_if_asked(const std::stop_token& stop) {
  if (stop.stop_requested()) throw Interrupted();
}

template <class Stored, class Value>
std::vector<Stored> padded(const std::vector<Value>& values, int length) {
  std::vector<Stored> stored(values.begin(), values.end());
  stored.resize(length);
  return stored;
}

TfExample record_of(const MaskedText& text, int length, int targets) {
  if (std::ssize(text.ids) > length || std::ssize(text.targets) > targets) {
    refuse(
        "an example of {} tokens and {} targets does not fit a record of {} and {}; raise `sequence_length`",
        text.ids.size(), text.targets.size(), length, targets);
  }
  return {
      .integers = {{"input_ids", padded<std::int64_t>(text.ids, length)},
                   {"input_mask", padded<std::int64_t>(Integers(text.ids.size(), 1), length)},
                   {"segment_ids", padded<std::int64_t>(text.types, length)},
                   {"masked_lm_positions", padded<std::int64_t>(text.positions, targets)},
                   {"masked_lm_ids", padded<std::int64_t>(text.targets, targets)},
                   {"next_sentence_labels", {text.next_sentence == NextSentence::random ? 1 : 0}}},
      .floats = {{"masked_lm_weights", padded<float>(std::vector<float>(text.targets.size(), 1), targets)}}};
}

// Takes one record apart, and checks each value before the model can see it.
class RecordParser {
 public:
  RecordParser(std::string_view payload, std::string source)
      : record_(formats::decode_example(payload, source)), source_(std::move(source)) {}

  MaskedText parse(const Tokenizer& tokenizer, int max_length) const {
    MaskedText text;
    read_tokens(tokenizer, text);
    if (std::ssize(text.ids) > max_length) {
      refuse("{} has {} tokens, and the model has only {} positions", source_, text.ids.size(), max_length);
    }
    read_targets(tokenizer, text);
    const std::int64_t label = feature(record_.integers, "next_sentence_labels", 1).front();
    const auto relation = static_cast<NextSentence>(within(label, 2, "next_sentence_labels"));
    if (text.types.back() == 1) text.next_sentence = relation;
    return text;
  }

  void expect_mark(const Integers& mark) const {
    if (!record_.integers.contains(kTokenizerField)) return;
    const Integers& own = feature(record_.integers, kTokenizerField, mark.size());
    if (own.front() != mark.front())
      refuse("{} was made with another vocabulary; give the one that made these records", source_);
    if (own.back() != mark.back()) {
      refuse("{} was made from {} text; give `cased` as it was given then", source_,
             own.back() != 0 ? "cased" : "lower-cased");
    }
  }

 private:
  template <class Value>
  const std::vector<Value>& feature(const std::map<std::string, std::vector<Value>>& features,
                                    const char* name, std::optional<std::size_t> size = std::nullopt) const {
    const auto found = features.find(name);
    if (found == features.end()) refuse("{} is not a BERT pretraining example: it has no {}", source_, name);
    if (size && found->second.size() != *size) {
      refuse("{} has {} values in {}, where {} are due", source_, found->second.size(), name, *size);
    }
    return found->second;
  }

  std::int32_t within(std::int64_t value, std::int64_t limit, const char* name) const {
    if (value < 0 || value >= limit) {
      refuse("{} has the value {} in {}, which must be from 0 to {}", source_, value, name, limit - 1);
    }
    return static_cast<std::int32_t>(value);
  }

  std::int32_t token(std::int64_t id, const Tokenizer& tokenizer) const {
    if (id < 0 || id >= tokenizer.vocabulary().size()) {
      refuse("{} has the id {}, and the vocabulary has only {} tokens; give the one that made these records",
             source_, id, tokenizer.vocabulary().size());
    }
    return static_cast<std::int32_t>(id);
  }

  void read_tokens(const Tokenizer& tokenizer, MaskedText& text) const {
    const Integers& ids = feature(record_.integers, "input_ids");
    const Integers& is_real = feature(record_.integers, "input_mask", ids.size());
    const Integers& types = feature(record_.integers, "segment_ids", ids.size());
    for (std::size_t position = 0; position < ids.size(); ++position) {
      if (within(is_real[position], 2, "input_mask") == 0) continue;
      if (position != text.ids.size()) refuse("{} has tokens after its padding", source_);
      text.ids.push_back(token(ids[position], tokenizer));
      text.types.push_back(within(types[position], 2, "segment_ids"));
    }
    if (text.ids.empty()) refuse("{} has no tokens", source_);
    if (text.ids.front() != tokenizer.special().cls) {
      refuse(
          "{} starts with the id {}, and the vocabulary's [CLS] is {}; give the one that made these records",
          source_, text.ids.front(), tokenizer.special().cls);
    }
  }

  void read_targets(const Tokenizer& tokenizer, MaskedText& text) const {
    const Integers& positions = feature(record_.integers, "masked_lm_positions");
    const Integers& targets = feature(record_.integers, "masked_lm_ids", positions.size());
    const std::vector<float>& weights = feature(record_.floats, "masked_lm_weights", positions.size());
    for (std::size_t index = 0; index < positions.size(); ++index) {
      if (weights[index] == 0) continue;
      if (weights[index] != 1) refuse("{} has {} in masked_lm_weights, not 0 or 1", source_, weights[index]);
      text.positions.push_back(within(positions[index], std::ssize(text.ids), "masked_lm_positions"));
      text.targets.push_back(token(targets[index], tokenizer));
    }
    if (text.targets.size() > text.ids.size()) refuse("{} has more targets than tokens", source_);
  }

  TfExample record_;
  std::string source_;
};

// Other tools' records name no vocabulary. But where BERT's cased one has its letters and punctuation, the
// uncased one has tokens that no text gives.
class UnusedTokens {
 public:
  explicit UnusedTokens(const Vocabulary& vocabulary) : is_unused_(vocabulary.size()) {
    for (std::int32_t id = 0; id < vocabulary.size(); ++id)
      is_unused_[id] = vocabulary.token(id).starts_with("[unused");
  }

  void count_in(const MaskedText& text) {
    unused_ += std::ranges::count_if(text.ids, [&](std::int32_t id) { return is_unused_[id]; });
    all_ += std::ssize(text.ids);
  }

  // A few may be markers of the user's own, or the random tokens of masking.
  void expect_few(const std::filesystem::path& file) const {
    if (20 * unused_ <= all_) return;
    refuse(
        "{}% of the ids in {} are [unused] tokens of this vocabulary; give the one that made these records",
        100 * unused_ / all_, file.string());
  }

 private:
  std::vector<bool> is_unused_;
  std::int64_t unused_ = 0;
  std::int64_t all_ = 0;
};

class RecordExamples final : public PretrainingData {
 public:
  RecordExamples(const std::vector<std::filesystem::path>& files, Tokenizer tokenizer,
                 const RecordOptions& options)
      : PretrainingData(options.next_sentence),
        tokenizer_(std::move(tokenizer)),
        max_length_(options.max_length) {
    for (const std::filesystem::path& file : files) add_file(file, options.stop);
    if (size_ == 0) refuse("{} holds no records", files.empty() ? "the input" : files.front().string());
  }

  std::int64_t size() const override { return size_; }
  const Tokenizer* tokenizer() const override { return &tokenizer_; }
  std::uint64_t fingerprint() const override { return contents_.value(); }

  MaskedText text(std::int64_t index, const Pass& /*pass*/) const override {
    if (index < 0 || index >= size_) refuse("there is no example {} among {}", index, size_);
    const File& file = *std::prev(std::ranges::upper_bound(files_, index, {}, &File::first));
    const std::int64_t wanted = index - file.first;
    TfRecordReader::Position position{file.bookmarks[wanted / kBookmarkEvery],
                                      wanted - wanted % kBookmarkEvery};
    std::string_view payload;
    while (position.index <= wanted) payload = file.reader.next(position).value_or("");
    return RecordParser(payload, file.reader.describe(wanted)).parse(tokenizer_, max_length_);
  }

 private:
  // Half a byte of memory for each record, against a few records skipped for each one read.
  static constexpr std::int64_t kBookmarkEvery = 16;

  struct File {
    TfRecordReader reader;
    std::int64_t first;  // the index of its first record among all
    std::vector<std::size_t> bookmarks;
  };

  void add_file(const std::filesystem::path& path, const std::stop_token& stop) {
    File& file = files_.emplace_back(File{TfRecordReader(path), size_, {0}});
    const Integers mark = mark_of(tokenizer_);
    UnusedTokens unused(tokenizer_.vocabulary());
    TfRecordReader::Position position;
    while (const auto payload = file.reader.next(position)) {
      stop_if_asked(stop);
      const RecordParser record(*payload, file.reader.describe(position.index - 1));
      record.expect_mark(mark);
      unused.count_in(record.parse(tokenizer_, max_length_));
      contents_.add(*payload);
      if (position.index % kBookmarkEvery == 0) file.bookmarks.push_back(position.offset);
    }
    unused.expect_few(path);
    size_ += position.index;
  }

  Tokenizer tokenizer_;
  int max_length_;
  std::vector<File> files_;
  std::int64_t size_ = 0;
  Checksum contents_;
};

}  // namespace

std::unique_ptr<PretrainingData> read_tfrecords(const std::vector<std::filesystem::path>& files,
                                                const Tokenizer& tokenizer, const RecordOptions& options) {
  return std::make_unique<RecordExamples>(files, tokenizer, options);
}

std::int64_t write_tfrecords(const PretrainingData& examples, const ExampleOptions& options, int passes,
                             std::uint64_t seed, const std::filesystem::path& file,
                             const std::stop_token& stop, const std::vector<std::filesystem::path>& sources) {
  if (passes < 1) refuse("the duplication factor must be at least 1, not {}", passes);
  const std::int64_t count = examples.size() * passes;
  // 20 at length 128, as in Google's BERT.
  const auto max_targets = static_cast<int>(std::ceil(options.mask_rate * options.sequence_length));
  if (file.has_parent_path()) make_folder(file.parent_path());
  AtomicFile output(file);
  output.limit_access(sources);
  const Integers mark = examples.tokenizer() != nullptr ? mark_of(*examples.tokenizer()) : Integers();
  for (std::int64_t written = 0; written < count; ++written) {
    stop_if_asked(stop);
    const std::int64_t index = random::shuffled_index(seed, written, count);
    const MaskedText text = examples.text(index % examples.size(), {seed, index / examples.size()});
    TfExample record = record_of(text, options.sequence_length, max_targets);
    if (!mark.empty()) record.integers[kTokenizerField] = mark;
    output.write(formats::frame_record(formats::encode_example(record)));
  }
  output.commit();
  return count;
}

}  // namespace levin::tasks
