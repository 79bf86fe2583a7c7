#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "levin/corpus.hpp"
#include "levin/error.hpp"
#include "levin/tokenizer.hpp"

/// The files of a token store, which docs/formats.md describes.
namespace levin::text {

/// Version 2 is for tokenizers other than plain BERT's, whose stores are still written as version 1.
inline constexpr int kStoreVersion = 2;
inline constexpr std::string_view kManifestName = "token-store.json";
inline constexpr std::string_view kUnfinishedManifestName = "token-store.unfinished.json";

/// A store that preparing it again will mend.
class DamagedStore : public InputError {
 public:
  DamagedStore(const std::filesystem::path& file, std::string_view fault);
};

/// A shard's file has three tables: its ids, padded to a multiple of 4 bytes; for each sentence, the number
/// of the shard's tokens up to its end; and for each document that starts in it, the first sentence.
struct ShardRecord {
  std::int64_t tokens = 0;
  std::int64_t sentences = 0;
  std::int64_t documents = 0;
  std::uint64_t checksum = 0;

  // The writer's state after this shard, from which it can go on.
  std::int64_t chunks_done = 0;
  std::uint64_t fingerprint = 0;  ///< Of all the sentences so far.
  bool starts_document = true;    ///< Whether the next sentence does.
};

struct Manifest {
  std::uint64_t source = 0;  ///< A hash of the input files, of how they are read, and of the tokenizer.
  std::uint64_t vocabulary_fingerprint = 0;
  TokenizerOptions tokenizer_options;
  std::optional<std::uint64_t> tokenizer_fingerprint;  ///< Of one that has its own files in the store.
  std::vector<CorpusForm> forms;
  std::int64_t skipped_lines = 0;
  std::vector<ShardRecord> shards;

  /// Throws `DamagedStore`, or a plain `InputError` for a newer version.
  static Manifest read(const std::filesystem::path& file);
  void write(const std::filesystem::path& file) const;

  /// The name has the source in it, so that an earlier store in the folder stays whole until the new one is.
  std::string shard_name(std::size_t index) const;
};

bool is_manifest(const std::filesystem::path& file);
bool is_shard(const std::filesystem::path& file);

/// The bytes that an id takes.
inline int id_size(const Vocabulary& vocabulary) { return vocabulary.size() <= 1 << 16 ? 2 : 4; }

/// Reads the file in pieces, so that it takes no memory.
std::uint64_t checksum_of_file(const std::filesystem::path& file);

/// Whether the file is there, with the recorded checksum.
bool is_intact(const std::filesystem::path& file, const ShardRecord& record);

}  // namespace levin::text
