#include "levin/token_store.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <sys/stat.h>

#include <future>

#include "core/checksum.hpp"
#include "core/files.hpp"
#include "support/errors.hpp"
#include "support/paths.hpp"
#include "text/letters.hpp"
#include "text/store_format.hpp"
#include "text/store_writer.hpp"
#include "text/tokenizer_files.hpp"

namespace levin {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using testing::error_from;
using ::testing::HasSubstr;

constexpr std::string_view kText = "Cats purr. They nap.\n\n\x01\n\n\x01\nDogs [MASK] bark.\n";
constexpr std::string_view kStored = "cats purr .|they nap .|\ndogs [ mask ] bark .|\n";

// Walks the store by documents, and checks that the other ways into it agree.
std::string contents_of(const TokenStore& store) {
  std::string text;
  std::int64_t tokens = 0;
  for (std::int64_t document = 0; document < store.document_count(); ++document) {
    const auto [begin, end] = store.document(document);
    for (std::int64_t sentence = begin; sentence < end; ++sentence) {
      std::vector<std::int32_t> ids;
      store.append_sentence(sentence, ids);
      EXPECT_EQ(store.document_of(sentence), document);
      EXPECT_EQ(store.tokens_before(sentence), tokens);
      EXPECT_EQ(store.sentence_length(sentence), std::ssize(ids));
      tokens += std::ssize(ids);
      text += store.tokenizer().decode(ids) + "|";
    }
    text += "\n";
  }
  EXPECT_EQ(store.token_count(), tokens);
  return text;
}

// A file that is written anew gets another.
ino_t inode_of(const fs::path& file) {
  struct stat status {};
  EXPECT_EQ(stat(file.c_str(), &status), 0) << file;
  return status.st_ino;
}

class Stores : public ::testing::Test {
 protected:
  Corpus corpus_of(std::string_view text) const { return {.paths = {folder.write("text.txt", text)}}; }
  TokenStore prepare(std::string_view text) const {
    return TokenStore::prepare(corpus_of(text), tokenizer, path);
  }
  text::Manifest manifest() const { return text::Manifest::read(path / text::kManifestName); }
  fs::path shard(std::size_t index) const { return path / manifest().shard_name(index); }
  std::string refusal_to_open() const {
    return error_from<InputError>([&] { contents_of(TokenStore(path)); });
  }

  // Sixteen chunks, cheap to tokenize, with documents that run through several of them.
  Corpus long_corpus() const {
    std::string text;
    for (int line = 0; line < 32; ++line)
      text += fmt::format("{}{} {:x>66000}\n", line % 7 == 6 ? "\n" : "", line, "");
    Corpus corpus = corpus_of(text);
    corpus.threads = 1;
    return corpus;
  }

  TokenStore prepare_in_small_shards(const Corpus& corpus) const {
    return text::write_store({corpus, tokenizer, expand_paths(corpus.paths)}, path, 7);
  }

  testing::TempDir folder;
  fs::path path = folder / "store";
  Tokenizer tokenizer = testing::letter_tokenizer();
};

TEST_F(Stores, HoldDocumentsOfSentencesOfIdsAndNoEmptyOnes) {
  const TokenStore store = prepare(kText);
  EXPECT_EQ(contents_of(store), kStored);
  EXPECT_EQ(contents_of(TokenStore(path)), kStored);
  EXPECT_THAT(error_from([&] { store.document(2); }), HasSubstr("no document 2"));
  EXPECT_THAT(error_from([&] { store.sentence_length(3); }), HasSubstr("no sentence"));
}

TEST_F(Stores, HoldIdsBeyondSixteenBits) {
  std::vector<std::string> tokens(70'000);
  for (const std::string& token : testing::letter_tokens()) tokens.push_back(token);
  tokenizer = Tokenizer(Vocabulary(tokens));
  EXPECT_EQ(contents_of(prepare(kText)), kStored);
}

TEST_F(Stores, TheFingerprintIsOfTheContentsAlone) {
  const std::uint64_t fingerprint = prepare("One. Two.\n\nThree.").fingerprint();
  EXPECT_EQ(prepare("One.\r\nTwo.\r\n\r\n\r\nThree.\r\n").fingerprint(), fingerprint);
  EXPECT_NE(prepare("One.\n\nTwo. Three.").fingerprint(), fingerprint);
  EXPECT_NE(prepare("Two. One.\n\nThree.").fingerprint(), fingerprint);
  EXPECT_EQ(std::distance(fs::directory_iterator(path), {}), 3) << "earlier shards are gone";
}

TEST_F(Stores, ShardsAndThreadsChangeNothing) {
  Corpus corpus = long_corpus();
  const TokenStore whole = TokenStore::prepare(corpus, tokenizer, folder / "whole");
  corpus.threads = 3;
  const TokenStore sharded = prepare_in_small_shards(corpus);
  EXPECT_GT(manifest().shards.size(), 5U);
  EXPECT_EQ(sharded.document_count(), 5);
  EXPECT_EQ(contents_of(sharded), contents_of(whole));
  EXPECT_EQ(sharded.fingerprint(), whole.fingerprint());
}

TEST_F(Stores, AnInterruptedOneGoesOnFromItsLastShard) {
  const Corpus corpus = long_corpus();
  const std::stop_source stopper;
  Corpus stopping = corpus;
  stopping.stop = stopper.get_token();
  stopping.on_progress = [&](const CorpusProgress& now) {
    if (now.bytes * 2 > now.total_bytes) stopper.request_stop();
  };
  EXPECT_THROW(prepare_in_small_shards(stopping), Interrupted);
  EXPECT_THAT(refusal_to_open(), HasSubstr("is unfinished"));
  const fs::path first = path / text::Manifest::read(path / text::kUnfinishedManifestName).shard_name(0);
  const ino_t inode = inode_of(first);

  const TokenStore resumed = prepare_in_small_shards(corpus);
  const TokenStore unbroken = TokenStore::prepare(corpus, tokenizer, folder / "unbroken");
  EXPECT_EQ(inode_of(first), inode);
  EXPECT_EQ(contents_of(resumed), contents_of(unbroken));
  EXPECT_EQ(resumed.fingerprint(), unbroken.fingerprint());
  EXPECT_FALSE(fs::exists(path / text::kUnfinishedManifestName));
}

TEST_F(Stores, TheCacheKnowsTextByItsContents) {
  TokenStore::open_or_prepare(corpus_of(kText), tokenizer, folder / "cache");
  path = fs::directory_iterator(folder / "cache")->path();
  const ino_t inode = inode_of(shard(0));
  const Corpus moved{.paths = {folder.write("elsewhere/copy", kText)}};
  EXPECT_EQ(contents_of(TokenStore::open_or_prepare(moved, tokenizer, folder / "cache")), kStored);
  EXPECT_EQ(inode_of(shard(0)), inode);
  EXPECT_EQ(contents_of(TokenStore::open_or_prepare(corpus_of("New."), tokenizer, folder / "cache")),
            "new .|\n");
  EXPECT_THAT(error_from([&] {
                TokenStore::open_or_prepare({.paths = {folder.path()}}, tokenizer, folder / "cache");
              }),
              HasSubstr("lies in the input folder"));
}

TEST_F(Stores, SeveralCallersCanPrepareTheSameOneAtOnce) {
  const Corpus corpus = long_corpus();
  auto other = std::async(std::launch::async, [&] { return prepare_in_small_shards(corpus); });
  EXPECT_EQ(contents_of(prepare_in_small_shards(corpus)), contents_of(other.get()));
}

TEST_F(Stores, AreInputsTooAloneOrJoined) {
  prepare(kText);
  TokenStore::prepare(corpus_of("New."), tokenizer, folder / "second");
  const auto open = [&](std::vector<std::string> paths) {
    return TokenStore::open_or_prepare({.paths = std::move(paths)}, tokenizer, folder / "cache");
  };
  EXPECT_EQ(open({path}).fingerprint(), TokenStore(path).fingerprint());
  EXPECT_EQ(contents_of(open({path, folder / "second"})), std::string(kStored) + "new .|\n");
  EXPECT_THAT(error_from([&] { open({path, folder / "text.txt"}); }), HasSubstr("both a token store"));
  EXPECT_THAT(error_from([&] { train_vocabulary({.paths = {path}}); }), HasSubstr("is a token store"));
}

TEST_F(Stores, OneOfAnotherVocabularyOrCasingIsRefusedNamingBoth) {
  prepare(kText);
  const auto refusal = [&](const Tokenizer& other) {
    return error_from<InputError>(
        [&] { TokenStore::open_or_prepare({.paths = {path}}, other, folder / "cache"); });
  };
  auto tokens = testing::letter_tokens();
  tokens.pop_back();
  EXPECT_THAT(refusal(Tokenizer(Vocabulary(tokens))),
              AllOf(HasSubstr("(141 tokens"), HasSubstr("(140 tokens")));
  EXPECT_THAT(refusal(Tokenizer(tokenizer.vocabulary(), {.cased = true})),
              AllOf(HasSubstr(", uncased)"), HasSubstr(", cased)")));
}

TEST_F(Stores, BadInputAndOtherPeoplesFilesDestroyNothing) {
  prepare(kText);
  EXPECT_THAT(error_from<InputError>([&] { prepare("Fine.\n\xff"); }), HasSubstr("text.txt:2"));
  EXPECT_THAT(error_from<InputError>([&] { prepare("\x01\n"); }), HasSubstr("the input is empty"));
  EXPECT_EQ(contents_of(TokenStore(path)), kStored);
  path = folder.write("mine/vocab.txt", "mine").parent_path();
  EXPECT_THAT(error_from<InputError>([&] { prepare(kText); }), HasSubstr("holds other files"));
  EXPECT_EQ(read_file(path / "vocab.txt"), "mine");
}

TEST_F(Stores, DamageToAnyFileIsNamedAndPreparingAgainMendsIt) {
  prepare(kText);
  for (const fs::path& file : {shard(0), path / text::kManifestName, path / text::kVocabularyFile}) {
    const std::string whole = read_file(file);
    std::string changed = whole;
    changed[whole.size() / 2] ^= 1;
    for (const std::string& damaged : {changed, whole.substr(0, whole.size() / 2), std::string()}) {
      write_file(file, damaged);
      EXPECT_THAT(refusal_to_open(), HasSubstr(file.string() + " is damaged"));
      EXPECT_EQ(contents_of(prepare(kText)), kStored);
    }
  }
}

TEST_F(Stores, OffsetsAndIdsAreCheckedEvenUnderARightChecksum) {
  prepare(kText);
  const std::string whole = read_file(shard(0));
  text::Manifest forged = manifest();
  const auto refusal_with_byte = [&](std::size_t offset) {
    std::string bytes = whole;
    bytes[offset] = '\x7f';
    write_file(shard(0), bytes);
    forged.shards[0].checksum = checksum(bytes);
    forged.write(path / text::kManifestName);
    return refusal_to_open();
  };
  EXPECT_THAT(refusal_with_byte(1), HasSubstr("beyond the vocabulary's 141 tokens"));
  for (std::size_t from_end = 1; from_end <= 20; ++from_end) {
    EXPECT_THAT(refusal_with_byte(whole.size() - from_end), HasSubstr("offsets are out of order"))
        << from_end;
  }
  forged.shards[0].sentences = 1'000'000'000;
  EXPECT_THAT(refusal_with_byte(1), HasSubstr("its size is wrong"));
}

TEST_F(Stores, ANewerVersionIsRefusedByNameAndLeftAlone) {
  folder.write("store/token-store.json", R"({"format": "levin-token-store", "version": 3})");
  EXPECT_THAT(refusal_to_open(), HasSubstr("format version 3"));
  EXPECT_THAT(error_from<InputError>([&] { prepare(kText); }), HasSubstr("format version 3"));
}

// Written once, by `levin prepare`. It must open for as long as version 1 is read.
TEST_F(Stores, OneOfTheFirstVersionStillOpens) {
  const TokenStore store(testing::source_dir() / "tests/fixtures/text/store-v1");
  EXPECT_EQ(contents_of(store), kStored);
  EXPECT_EQ(store.fingerprint(), prepare(kText).fingerprint()) << "or else older runs would not resume";
}

TEST_F(Stores, OneOfTheSecondVersionStillOpens) {
  const TokenStore store(testing::source_dir() / "tests/fixtures/text/store-v2");
  EXPECT_EQ(contents_of(store), "a a| a|\na|\n");
  EXPECT_EQ(store.tokenizer().special().mask, 2);
}

}  // namespace
}  // namespace levin
