// A token store. The heading names the file that the rest replaces. Or it is three counts, and the rest a
// shard, which gets a manifest with those counts and the right checksums.

#include <sstream>

#include "core/checksum.hpp"
#include "fuzz/target.hpp"
#include "levin/tasks/masked_text.hpp"
#include "text/store_format.hpp"
#include "text/tokenizer_files.hpp"

void levin::testing::fuzz(std::string_view input, const TempDir& folder) {
  copy_fixture("text/store-v1", folder);
  const std::string_view heading = take_heading(input);
  if (heading == text::kManifestName || heading == text::kVocabularyFile) {
    folder.write(heading, input);
  } else {
    auto manifest = text::Manifest::read(folder / text::kManifestName);
    text::ShardRecord& shard = manifest.shards.front();
    std::istringstream(std::string(heading)) >> shard.tokens >> shard.sentences >> shard.documents;
    shard.checksum = checksum(input);
    folder.write(manifest.shard_name(0), input);
    manifest.write(folder / text::kManifestName);
  }

  const TokenStore store(folder.path());
  std::vector<std::int32_t> ids;
  for (std::int64_t sentence = 0; sentence < store.sentence_count(); ++sentence) {
    const auto [begin, end] = store.document(store.document_of(sentence));
    require(begin <= sentence && sentence < end);
    store.append_sentence(sentence, ids);
  }
  require(std::ssize(ids) == store.token_count());
  const auto examples = tasks::examples_of(store, {.sequence_length = 16, .whole_words = true});
  for (std::int64_t index = 0; index < examples->size(); ++index) examples->get(index, {});
}
