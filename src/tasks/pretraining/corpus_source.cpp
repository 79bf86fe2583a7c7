#include "tasks/pretraining/corpus_source.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "core/scratch_folder.hpp"
#include "formats/table_folder.hpp"
#include "formats/tfrecord.hpp"
#include "models/folder_files.hpp"
#include "tasks/pretraining/examples.hpp"
#include "tasks/pretraining/held_out_text.hpp"
#include "tasks/pretraining/records.hpp"
#include "text/corpus_pass.hpp"

namespace levin::tasks {
namespace {

namespace fs = std::filesystem;

// Shards often have names such as "train-00001-of-00500". The name counts too, so that damage to the first
// record is reported as such.
bool is_record_file(const fs::path& file) {
  if (file.extension().string().starts_with(".tfrecord")) return true;
  if (std::error_code ignored; !fs::is_regular_file(file, ignored)) return false;
  try {
    formats::TfRecordReader::Position start;
    return formats::TfRecordReader(file).next(start).has_value();
  } catch (const InputError&) {
    return false;
  }
}

void expect_token_types(const models::Config& config, const ExampleOptions& options) {
  if (options.next_sentence && config.token_types < 2) {
    refuse("the model has one token type, and next-sentence pairs need two; use `next_sentence = false`");
  }
}

// Held-out text may have too few documents for pairs. If it is short, it is masked several times over, so
// that each of its tokens counts.
std::unique_ptr<PretrainingData> single_examples(const StorePart& part, ExampleOptions options) {
  constexpr std::int64_t kLeastExamples = 128;
  options.next_sentence = false;
  return examples_of(part, options, Drawing::fixed, kLeastExamples);
}

}  // namespace

CorpusSource::CorpusSource(Corpus corpus) : corpus_(std::move(corpus)) {
  if (corpus_.paths.empty()) refuse("no input was given");
  const std::vector<fs::path> files = expand_paths(corpus_.paths);
  if (TokenStore::exists(files.front().parent_path())) {
    store_ = files.front().parent_path();
    return;
  }
  text::warn(corpus_, formats::warnings_of_joined_splits(files));
  std::ranges::copy_if(files, std::back_inserter(records_), is_record_file);
  if (is_records() && records_.size() != files.size()) {
    refuse("{} is a TFRecord file and {} is not; give files of one kind", records_.front().string(),
           std::ranges::find_if_not(files, is_record_file)->string());
  }
}

std::optional<Tokenizer> CorpusSource::own_tokenizer() const {
  if (store_.empty()) return std::nullopt;
  return TokenStore(store_).tokenizer();
}

std::unique_ptr<PretrainingData> CorpusSource::examples(const Tokenizer& tokenizer,
                                                        const models::Config& config,
                                                        const ExampleOptions& options, Drawing drawing,
                                                        const fs::path& cache) const {
  expect_token_types(config, options);
  if (is_records())
    return read_tfrecords(records_, tokenizer, {options.next_sentence, config.max_positions, corpus_.stop});
  return examples_in(StorePart(tokens(tokenizer, cache)), options, drawing);
}

DividedExamples CorpusSource::divided(const Tokenizer& tokenizer, const models::Config& config,
                                      const ExampleOptions& options, const fs::path& cache,
                                      const Division& division) const {
  const CorpusSource* const given = division.validation;
  DividedExamples read;
  if (is_records()) {
    read.train = examples(tokenizer, config, options, Drawing::afresh, cache);
    if (given == nullptr) return read;
    read.validation = given->examples(tokenizer, config, options, Drawing::fixed, cache);
    if (!shares_records_with(*given)) read.unseen = read.validation;
    return read;
  }
  expect_token_types(config, options);
  const TokenStore store = tokens(tokenizer, cache);
  const auto [train, held_out] =
      hold_out(store, given != nullptr ? 0 : division.share_for(store.token_count()));
  read.train = examples_in(train, options, Drawing::afresh, division.batch_size);
  if (held_out) {
    read.unseen = read.validation = single_examples(*held_out, options);
    read.splits_documents = train.document_count() + held_out->document_count() > store.document_count();
  } else if (given != nullptr && given->is_records()) {
    read.unseen = read.validation = given->examples(tokenizer, config, options, Drawing::fixed, cache);
  } else if (given != nullptr) {
    const TokenStore validation = given->tokens(tokenizer, cache);
    read.unseen = read.validation = given->examples_in(StorePart(validation), options, Drawing::fixed);
    const StorePart unseen = documents_not_in(store, validation);
    if (unseen.token_count() < validation.token_count())
      read.unseen = unseen.token_count() > 0 ? single_examples(unseen, options) : nullptr;
  }
  return read;
}

bool CorpusSource::shares_records_with(const CorpusSource& other) const {
  const auto is_same = [](const fs::path& one, const fs::path& another) {
    return fs::equivalent(one, another);
  };
  return std::ranges::find_first_of(records_, other.records_, is_same) != records_.end();
}

TokenStore CorpusSource::tokens(const Tokenizer& tokenizer, const fs::path& cache) const {
  if (!cache.empty()) return TokenStore::open_or_prepare(corpus_, tokenizer, cache);
  // A store that is open stays readable when its files are gone, so the folder need not outlive the call.
  const ScratchFolder folder(temporary_folder(), "levin-tokens");
  return TokenStore::open_or_prepare(corpus_, tokenizer, folder.path());
}

std::unique_ptr<PretrainingData> CorpusSource::examples_in(const StorePart& part,
                                                           const ExampleOptions& options, Drawing drawing,
                                                           std::int64_t least_examples) const {
  try {
    return examples_of(part, options, drawing, least_examples);
  } catch (const InputError& error) {
    refuse("{}{}: {}", corpus_.paths.front(), corpus_.paths.size() > 1 ? ", ..." : "", error.what());
  }
}

std::unique_ptr<PretrainingData> examples_of(const Corpus& corpus, const Tokenizer& tokenizer,
                                             const ExampleOptions& options, const fs::path& cache) {
  options.check();
  const models::Config limits{.max_positions = models::kMostPositions};
  return CorpusSource(corpus).examples(tokenizer, limits, options, Drawing::afresh, cache);
}

}  // namespace levin::tasks
