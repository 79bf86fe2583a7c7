#include "text/store_writer.hpp"

#include <algorithm>
#include <optional>
#include <set>
#include <span>
#include <thread>
#include <utility>

#include "core/access.hpp"
#include "core/atomic_file.hpp"
#include "core/checksum.hpp"
#include "core/fail.hpp"
#include "core/files.hpp"
#include "core/listing.hpp"
#include "core/random.hpp"
#include "text/corpus_pass.hpp"
#include "text/pipeline/pipeline.hpp"
#include "text/store_format.hpp"
#include "text/tokenizer_files.hpp"

namespace levin::text {
namespace {

namespace fs = std::filesystem;

// Goes up when the same text would give other sentences or ids, so that older stores are not taken for new.
constexpr int kReadingRules = 1;

struct TokenizedChunk {
  struct Sentence {
    std::uint32_t length;
    bool starts_document;
    std::uint64_t hash;
  };

  std::vector<std::int32_t> ids;
  std::vector<Sentence> sentences;  // one without tokens is here only to start a document

  void fill(const Chunk& chunk, const Tokenizer& tokenizer) {
    ids.clear();
    sentences.clear();
    const bool keeps_spaces = Pipeline::of(tokenizer).keeps_spaces();
    std::string spaced;
    chunk.for_each_sentence([&](std::string_view sentence, bool starts_document) {
      const std::size_t begin = ids.size();
      // Examples join sentences, so the space between two must be in the second.
      if (keeps_spaces && !starts_document && !sentence.empty())
        sentence = spaced.assign(" ").append(sentence);
      tokenizer.append(sentence, ids);
      const auto added = std::span(ids).subspan(begin);
      sentences.push_back(
          {static_cast<std::uint32_t>(added.size()), starts_document, checksum(std::as_bytes(added))});
    });
  }
};

// Adds shards to a manifest, and records each in the folder as soon as it is whole.
class ShardWriter {
 public:
  ShardWriter(Manifest& manifest, fs::path folder, std::span<const fs::path> sources, int id_size,
              std::int64_t shard_tokens)
      : manifest_(manifest),
        folder_(std::move(folder)),
        sources_(sources),
        id_size_(id_size),
        shard_tokens_(shard_tokens) {
    if (!manifest.shards.empty()) record_ = manifest.shards.back();
    record_.tokens = 0;
  }

  std::int64_t chunks_done() const { return record_.chunks_done; }

  void add(const TokenizedChunk& chunk) {
    for (const auto& sentence : chunk.sentences) {
      record_.starts_document = record_.starts_document || sentence.starts_document;
      if (sentence.length == 0) continue;
      const bool starts_document = std::exchange(record_.starts_document, false);
      if (starts_document) document_starts_.push_back(sentence_ends_.size());
      record_.tokens += sentence.length;
      sentence_ends_.push_back(record_.tokens);
      record_.fingerprint = random::draw64(record_.fingerprint ^ sentence.hash, starts_document ? 1 : 0);
    }
    if (id_size_ == 2) {
      narrow_ids_.assign(chunk.ids.begin(), chunk.ids.end());
      write(narrow_ids_);
    } else {
      write(chunk.ids);
    }
    ++record_.chunks_done;
    // The second bound keeps the tables in memory small when sentences are short.
    if (record_.tokens >= shard_tokens_ || std::ssize(sentence_ends_) >= kShardTokens / 16) end_shard();
  }

  void end_shard() {
    if (record_.tokens == 0) return;
    write(std::vector<std::uint16_t>(record_.tokens * id_size_ % 4 / 2));
    write(sentence_ends_);
    write(document_starts_);
    file_->commit();
    file_.reset();
    record_.sentences = std::ssize(sentence_ends_);
    record_.documents = std::ssize(document_starts_);
    record_.checksum = std::exchange(checksum_, {}).value();
    manifest_.shards.push_back(record_);
    manifest_.write(folder_ / kUnfinishedManifestName);
    record_.tokens = 0;
    sentence_ends_.clear();
    document_starts_.clear();
  }

 private:
  template <class T>
  void write(const std::vector<T>& numbers) {
    if (numbers.empty()) return;
    if (!file_) {
      file_ = std::make_unique<AtomicFile>(folder_ / manifest_.shard_name(manifest_.shards.size()));
      file_->limit_access(sources_);
    }
    file_->write(std::as_bytes(std::span(numbers)));
    checksum_.add(std::as_bytes(std::span(numbers)));
  }

  Manifest& manifest_;
  fs::path folder_;
  std::span<const fs::path> sources_;
  int id_size_;
  std::int64_t shard_tokens_;
  ShardRecord record_;
  std::unique_ptr<AtomicFile> file_;
  Checksum checksum_;
  std::vector<std::uint16_t> narrow_ids_;
  std::vector<std::uint32_t> sentence_ends_;
  std::vector<std::uint32_t> document_starts_;
};

bool is_partial(const fs::path& file) { return file.extension() == AtomicFile::kPartialSuffix; }

void refuse_foreign_folder(const fs::path& folder) {
  if (TokenStore::exists(folder)) return;
  for (const fs::path& entry : entries(folder)) {
    const std::string name = entry.filename().string();
    if (is_shard(entry) || is_partial(entry) || name.starts_with('.') || name == "lost+found") continue;
    refuse("{} holds other files, such as {}; give the token store a new or empty folder", folder.string(),
           name);
  }
}

std::optional<Manifest> manifest_of(const StoreSource& source, const fs::path& file) {
  try {
    Manifest manifest = Manifest::read(file);
    return manifest.source == source.hash ? std::optional(std::move(manifest)) : std::nullopt;
  } catch (const DamagedStore&) {
    return std::nullopt;
  }
}

std::optional<TokenStore> reuse(const StoreSource& source, const Manifest& manifest, const fs::path& folder) {
  try {
    TokenStore store(folder);
    const std::int64_t files = std::ssize(source.files);
    if (source.corpus.on_progress) {
      source.corpus.on_progress({.files = files,
                                 .total_files = files,
                                 .skipped_lines = manifest.skipped_lines,
                                 .forms = manifest.forms});
    }
    warn_of_skipped_lines(source.corpus, manifest.skipped_lines);
    warn(source.corpus, Coverage::of(store).warnings());
    return store;
  } catch (const DamagedStore&) {
    return std::nullopt;
  }
}

std::vector<ShardRecord> intact_shards(const Manifest& manifest, const fs::path& folder) {
  std::vector<ShardRecord> intact;
  for (const ShardRecord& shard : manifest.shards) {
    if (!is_intact(folder / manifest.shard_name(intact.size()), shard)) break;
    intact.push_back(shard);
  }
  return intact;
}

void tokenize_rest(const StoreSource& source, const fs::path& folder, std::int64_t shard_tokens,
                   Manifest& manifest) {
  ShardWriter writer(manifest, folder, source.files, id_size(source.tokenizer.vocabulary()), shard_tokens);
  CorpusPass pass(source.corpus, source.files);
  Coverage coverage(source.tokenizer);
  pass.sample_into(coverage);
  pass.run<TokenizedChunk>(
      [&](const Chunk& chunk, int, TokenizedChunk& result) { result.fill(chunk, source.tokenizer); },
      [&](const TokenizedChunk& result) { writer.add(result); }, writer.chunks_done());
  writer.end_shard();
  if (manifest.shards.empty()) refuse_empty(source.corpus);
  warn(source.corpus, coverage.warnings());
  manifest.forms = pass.progress().forms;
  manifest.skipped_lines = pass.progress().skipped_lines;
}

// The vocabulary counts too, as it may have been trained on the text.
void limit_store(const StoreSource& source, const fs::path& folder) {
  for (const fs::path& entry : entries(folder)) {
    if (is_shard(entry) || entry.filename() == kVocabularyFile) limit_access(entry, source.files);
  }
}

void remove_leftovers(const Manifest& manifest, const fs::path& folder) {
  std::set<fs::path> listed;
  for (std::size_t index = 0; index < manifest.shards.size(); ++index)
    listed.insert(manifest.shard_name(index));
  for (const fs::path& entry : entries(folder)) {
    const fs::path name = is_partial(entry) ? entry.stem() : entry.filename();
    std::error_code ignored;
    if (name == kUnfinishedManifestName || (is_shard(name) && !listed.contains(entry.filename()))) {
      fs::remove(entry, ignored);
    }
  }
}

}  // namespace

StoreSource::StoreSource(const Corpus& corpus, const Tokenizer& tokenizer, std::vector<fs::path> files)
    : corpus(corpus), tokenizer(tokenizer), files(std::move(files)) {
  std::vector<std::uint64_t> hashes(this->files.size());
  ThreadPool(thread_count(corpus.threads)).for_each(std::ssize(hashes), [&](std::int64_t index, int) {
    check_stop(corpus);
    const fs::path& file = this->files[index];
    std::error_code ignored;
    if (fs::is_other(file, ignored)) {
      refuse("{} is a pipe or a device, but the text must be read twice; save it to a file", file.string());
    }
    hashes[index] = checksum_of_file(file);
  });
  hashes.push_back(tokenizer.fingerprint());
  hashes.push_back(checksum(fmt::format("{} {} {} {} {}", kReadingRules, to_string(corpus.form),
                                        corpus.encoding, corpus.skip_bad_lines, corpus.text_field)));
  if (!corpus.text_column.empty() || !corpus.header)
    hashes.push_back(checksum(fmt::format("{} {}", corpus.header, corpus.text_column)));
  if (!corpus.sheet.empty()) hashes.push_back(checksum(corpus.sheet));
  // A store's tokenizer serves a model that is trained on it, so its template counts too.
  if (const Pipeline& pipeline = Pipeline::of(tokenizer); !pipeline.is_plain_bert())
    hashes.push_back(checksum(formats::to_text(pipeline.description().stages.json())));
  hash = checksum(std::as_bytes(std::span(hashes)));
}

TokenStore write_store(const StoreSource& source, const fs::path& folder, std::int64_t shard_tokens) {
  make_folder(folder);
  // Processes that prepare the same store take turns, so the second finds it done.
  const Descriptor turn = lock_folder(folder, source.corpus.stop);
  refuse_foreign_folder(folder);

  std::optional<Manifest> earlier = manifest_of(source, folder / kManifestName);
  if (earlier) limit_store(source, folder);  // The text may have been more open when it was written.
  if (auto store = earlier ? reuse(source, *earlier, folder) : std::nullopt) return *store;
  if (!earlier) earlier = manifest_of(source, folder / kUnfinishedManifestName);

  Manifest manifest{.source = source.hash,
                    .vocabulary_fingerprint = source.tokenizer.vocabulary().fingerprint(),
                    .tokenizer_options = source.tokenizer.options()};
  const bool is_plain = Pipeline::of(source.tokenizer).is_plain_bert();
  if (!is_plain) manifest.tokenizer_fingerprint = source.tokenizer.fingerprint();
  if (earlier) manifest.shards = intact_shards(*earlier, folder);
  tokenize_rest(source, folder, shard_tokens, manifest);
  is_plain ? source.tokenizer.vocabulary().save(folder / kVocabularyFile)
           : write_tokenizer(source.tokenizer, folder);
  limit_store(source, folder);
  manifest.write(folder / kManifestName);
  remove_leftovers(manifest, folder);
  return TokenStore(folder);
}

}  // namespace levin::text
