#include "levin/token_store.hpp"

#include <algorithm>
#include <functional>
#include <span>

#include "core/checksum.hpp"
#include "core/fail.hpp"
#include "core/files.hpp"
#include "core/mapped_file.hpp"
#include "core/numbers.hpp"
#include "core/random.hpp"
#include "text/corpus_pass.hpp"
#include "text/store_format.hpp"
#include "text/store_writer.hpp"
#include "text/tokenizer_files.hpp"

namespace levin {
namespace {

namespace fs = std::filesystem;

struct Counts {
  std::int64_t tokens = 0, sentences = 0, documents = 0;
};

template <class T>
std::span<const T> table_at(const MappedFile& file, std::int64_t offset, std::int64_t count) {
  return {reinterpret_cast<const T*>(file.bytes().data() + offset), static_cast<std::size_t>(count)};
}

bool rises(std::span<const std::uint32_t> table) {
  return std::ranges::adjacent_find(table, std::greater_equal()) == table.end();
}

MappedFile map_intact(const fs::path& path, const text::ShardRecord& record) {
  if (!text::is_intact(path, record))
    throw text::DamagedStore(path, "it is missing, or its checksum is wrong");
  return MappedFile(path);
}

struct Shard {
  Shard(const fs::path& file_path, const text::ShardRecord& record, int id_size, Counts counts_before)
      : path(file_path), file(map_intact(file_path, record)), before(counts_before) {
    const std::int64_t id_bytes = round_up(record.tokens * id_size, 4);
    if (std::ssize(file.bytes()) != id_bytes + 4 * (record.sentences + record.documents)) {
      throw text::DamagedStore(path, "its size is wrong");
    }
    sentence_ends = table_at<std::uint32_t>(file, id_bytes, record.sentences);
    document_starts = table_at<std::uint32_t>(file, id_bytes + 4 * record.sentences, record.documents);
    if (sentence_ends.empty() || sentence_ends.front() == 0 || sentence_ends.back() != record.tokens ||
        !rises(sentence_ends) || !rises(document_starts) ||
        (!document_starts.empty() && document_starts.back() >= record.sentences)) {
      throw text::DamagedStore(path, "its offsets are out of order");
    }
  }

  // `sentence` is numbered through the store; the result, through the shard.
  std::int64_t first_token(std::int64_t sentence) const {
    return sentence == before.sentences ? 0 : checked(sentence_ends[sentence - before.sentences - 1]);
  }

  // For what was read from the file.
  std::int64_t checked(std::int64_t value) const {
    file.expect_whole();
    return value;
  }

  fs::path path;
  MappedFile file;
  Counts before;
  std::span<const std::uint32_t> sentence_ends;
  std::span<const std::uint32_t> document_starts;
};

void check_index(std::int64_t index, std::int64_t count, std::string_view what) {
  if (index < 0 || index >= count) refuse("there is no {} {} in the token store", what, index);
}

text::Manifest read_manifest(const fs::path& folder) {
  if (is_present(folder / text::kManifestName)) return text::Manifest::read(folder / text::kManifestName);
  if (!TokenStore::exists(folder))
    refuse("{} is not a token store; `levin prepare` makes one", folder.string());
  refuse("the token store {} is unfinished; run the same `levin prepare` again, and it will go on",
         folder.string());
}

Tokenizer tokenizer_of(const fs::path& folder) {
  const text::Manifest manifest = read_manifest(folder);
  const fs::path file =
      folder / (manifest.tokenizer_fingerprint ? text::kPipelineFile : text::kVocabularyFile);
  try {
    if (manifest.tokenizer_fingerprint) {
      Tokenizer tokenizer = text::read_tokenizer(folder);
      if (tokenizer.fingerprint() != manifest.tokenizer_fingerprint) refuse("its checksum is wrong");
      return tokenizer;
    }
    const Vocabulary vocabulary = Vocabulary::load(file);
    if (vocabulary.fingerprint() != manifest.vocabulary_fingerprint) refuse("its checksum is wrong");
    return Tokenizer(vocabulary, manifest.tokenizer_options);
  } catch (const InputError& error) {
    throw text::DamagedStore(file, error.what());
  }
}

std::string describe(const Tokenizer& tokenizer) {
  const TokenizerOptions& options = tokenizer.options();
  const char* accents = options.cased ? ", accents stripped" : ", accents kept";
  return fmt::format("the vocabulary {} ({} tokens, {}{}{})", to_hex(tokenizer.vocabulary().fingerprint()),
                     tokenizer.vocabulary().size(), options.cased ? "cased" : "uncased",
                     options.cased == options.strips_accents() ? accents : "",
                     options.split_chinese ? "" : ", Chinese unsplit");
}

bool is_store_file(const fs::path& file) {
  const fs::path name = file.filename();
  return text::is_manifest(file) || text::is_shard(file) || name == text::kVocabularyFile ||
         name == text::kPipelineFile || name == text::kSettingsFile;
}

void expect_tokenizer(const fs::path& store, const Tokenizer& tokenizer) {
  const text::Manifest manifest = read_manifest(store);
  if (manifest.tokenizer_fingerprint == tokenizer.fingerprint()) return;
  const Tokenizer own = tokenizer_of(store);
  if (own.fingerprint() == tokenizer.fingerprint()) return;
  if (manifest.tokenizer_fingerprint || describe(own) == describe(tokenizer))
    refuse("{} was prepared with another tokenizer than this run's; prepare it again with this one",
           store.string());
  refuse(
      "{} was prepared with {}, but this run has {}; prepare it again with this one, or use {} with the "
      "store's casing",
      store.string(), describe(own), describe(tokenizer), (store / text::kVocabularyFile).string());
}

// The stores that `files` belong to, if any does. Then all must.
std::vector<fs::path> stores_among(const std::vector<fs::path>& files) {
  std::vector<fs::path> stores;
  for (const fs::path& file : files) {
    const fs::path folder = file.has_parent_path() ? file.parent_path() : ".";
    if ((text::is_manifest(file) || text::is_shard(file)) && std::ranges::count(stores, folder) == 0) {
      stores.push_back(folder);
    }
  }
  if (stores.empty()) return stores;
  for (const fs::path& file : files) {
    if (std::ranges::none_of(stores, [&](const fs::path& store) { return text::is_within(file, store); })) {
      refuse(
          "the input has both a token store, {}, and other files, such as {}; name text alone or stores "
          "alone",
          stores.front().string(), file.string());
    }
  }
  return stores;
}

}  // namespace

struct TokenStore::Data {
  explicit Data(Tokenizer store_tokenizer) : tokenizer(std::move(store_tokenizer)) {}

  void add_store(const fs::path& folder) {
    const text::Manifest manifest = read_manifest(folder);
    for (std::size_t index = 0; const text::ShardRecord& record : manifest.shards) {
      const Shard& shard = shards.emplace_back(folder / manifest.shard_name(index), record,
                                               text::id_size(tokenizer.vocabulary()), total);
      if (index++ == 0 && (shard.document_starts.empty() || shard.document_starts.front() != 0)) {
        throw text::DamagedStore(shard.path, "it does not start with a document");
      }
      total = {total.tokens + record.tokens, total.sentences + record.sentences,
               total.documents + record.documents};
    }
    fingerprint = random::draw64(fingerprint ^ manifest.shards.back().fingerprint, tokenizer.fingerprint());
  }

  // The last shard with at most `index` sentences, or documents, before it.
  const Shard& shard_of(std::int64_t index, std::int64_t Counts::*unit) const {
    return *std::prev(
        std::ranges::upper_bound(shards, index, {}, [&](const Shard& s) { return s.before.*unit; }));
  }

  std::int64_t first_sentence(std::int64_t document) const {
    if (document == total.documents) return total.sentences;
    const Shard& shard = shard_of(document, &Counts::documents);
    return shard.before.sentences + shard.checked(shard.document_starts[document - shard.before.documents]);
  }

  Tokenizer tokenizer;
  std::vector<Shard> shards;
  Counts total;
  std::uint64_t fingerprint = 0;
};

TokenStore::TokenStore(std::shared_ptr<const Data> data) : data_(std::move(data)) {}

TokenStore::TokenStore(const fs::path& folder) {
  auto data = std::make_shared<Data>(tokenizer_of(folder));
  data->add_store(folder);
  data_ = std::move(data);
}

TokenStore TokenStore::prepare(const Corpus& corpus, const Tokenizer& tokenizer, const fs::path& folder) {
  return text::write_store({corpus, tokenizer, text::text_files(corpus, folder, is_store_file)}, folder);
}

TokenStore TokenStore::open_or_prepare(const Corpus& corpus, const Tokenizer& tokenizer,
                                       const fs::path& cache) {
  text::expect_cache_outside(corpus, cache);
  std::vector<fs::path> files = expand_paths(corpus.paths);
  const std::vector<fs::path> stores = stores_among(files);
  if (stores.empty()) {
    const text::StoreSource source(corpus, tokenizer, std::move(files));
    return text::write_store(source, cache / ("tokens-" + to_hex(source.hash)));
  }
  auto data = std::make_shared<Data>(tokenizer);
  for (const fs::path& store : stores) {
    expect_tokenizer(store, tokenizer);
    data->add_store(store);
  }
  TokenStore store(std::move(data));
  text::warn(corpus, text::Coverage::of(store).warnings());
  return store;
}

bool TokenStore::exists(const fs::path& path) {
  return is_present(path / text::kManifestName) || is_present(path / text::kUnfinishedManifestName);
}

std::int64_t TokenStore::document_count() const { return data_->total.documents; }

std::int64_t TokenStore::sentence_count() const { return data_->total.sentences; }

std::int64_t TokenStore::token_count() const { return data_->total.tokens; }

TokenStore::Sentences TokenStore::document(std::int64_t index) const {
  check_index(index, document_count(), "document");
  return {data_->first_sentence(index), data_->first_sentence(index + 1)};
}

std::int64_t TokenStore::document_of(std::int64_t sentence) const {
  check_index(sentence, sentence_count(), "sentence");
  const Shard& shard = data_->shard_of(sentence, &Counts::sentences);
  const auto later = std::ranges::upper_bound(shard.document_starts, sentence - shard.before.sentences);
  return shard.before.documents + shard.checked(later - shard.document_starts.begin()) - 1;
}

std::int64_t TokenStore::tokens_before(std::int64_t sentence) const {
  check_index(sentence, sentence_count() + 1, "sentence");
  const Shard& shard = data_->shard_of(sentence, &Counts::sentences);
  return shard.before.tokens + shard.first_token(sentence);
}

void TokenStore::append_sentence(std::int64_t sentence, std::vector<std::int32_t>& ids) const {
  check_index(sentence, sentence_count(), "sentence");
  const Shard& shard = data_->shard_of(sentence, &Counts::sentences);
  const std::int64_t first = shard.first_token(sentence);
  const std::int64_t length = shard.first_token(sentence + 1) - first;
  const Vocabulary& vocabulary = tokenizer().vocabulary();
  const auto append = [&](auto stored) {
    if (const std::int64_t largest = std::ranges::max(stored); largest >= vocabulary.size()) {
      throw text::DamagedStore(shard.path, fmt::format("it has the id {}, beyond the vocabulary's {} tokens",
                                                       largest, vocabulary.size()));
    }
    ids.insert(ids.end(), stored.begin(), stored.end());
    shard.file.expect_whole();
  };
  if (text::id_size(vocabulary) == 2) return append(table_at<std::uint16_t>(shard.file, 2 * first, length));
  append(table_at<std::uint32_t>(shard.file, 4 * first, length));
}

const Tokenizer& TokenStore::tokenizer() const { return data_->tokenizer; }

std::uint64_t TokenStore::fingerprint() const { return data_->fingerprint; }

}  // namespace levin
