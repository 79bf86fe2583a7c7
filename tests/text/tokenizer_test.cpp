#include "levin/tokenizer.hpp"

#include <gmock/gmock.h>

#include <clocale>
#include <map>

#include "core/random.hpp"
#include "formats/json.hpp"
#include "levin/corpus.hpp"
#include "support/errors.hpp"
#include "support/paths.hpp"
#include "text/letters.hpp"
#include "text/word_table.hpp"

namespace levin {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::ElementsAreArray;
using testing::error_from;
using ::testing::HasSubstr;
using testing::letter_tokenizer;
using ::testing::Not;

constexpr std::string_view kSpecial = "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\n";

void expect_hugging_faces_ids(bool cased) {
  const auto reference =
      formats::JsonObject::read(testing::source_dir() / "tests/fixtures/text/tokenizer.json")
          .get<formats::JsonObject>(cased ? "cased" : "uncased");
  const Tokenizer tokenizer(Vocabulary(reference.get<std::vector<std::string>>("tokens")), {.cased = cased});
  const auto cases = reference.get<std::vector<formats::JsonObject>>("cases");
  ASSERT_GT(cases.size(), 10U);
  for (const auto& one : cases) {
    const auto text = one.get<std::string>("text");
    EXPECT_THAT(tokenizer.with_special_tokens().encode(text),
                ElementsAreArray(one.get<std::vector<std::int64_t>>("ids")))
        << text;
  }
}

TEST(Tokenizer, GivesHuggingFacesIdsInAnyLocale) {
  for (const char* name : {"C", "C.UTF-8"}) {
    const locale_t locale = newlocale(LC_ALL_MASK, name, nullptr);
    ASSERT_NE(locale, nullptr) << name;
    const locale_t before = uselocale(locale);
    expect_hugging_faces_ids(false);
    expect_hugging_faces_ids(true);
    uselocale(before);
    freelocale(locale);
  }
}

TEST(Tokenizer, MaskIsATokenInAQueryAndTextInACorpus) {
  const Tokenizer tokenizer = letter_tokenizer();
  EXPECT_EQ(tokenizer.decode(tokenizer.with_special_tokens().encode("a [MASK] b")), "a [MASK] b");
  EXPECT_EQ(tokenizer.decode(tokenizer.encode("a [MASK] b")), "a [ mask ] b");
  EXPECT_THAT(tokenizer.encode("[MASK][CLS][SEP][PAD]"), Not(Contains(::testing::Lt(5))));
}

TEST(Tokenizer, OptionsSetCaseAccentsAndChineseApart) {
  const Vocabulary vocabulary(
      {"[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "é", "e", "E", "中", "##中", "i̇"});
  EXPECT_THAT(Tokenizer(vocabulary, {.strip_accents = false}).encode("É İ"), ElementsAre(5, 10));
  EXPECT_THAT(Tokenizer(vocabulary, {.cased = true, .strip_accents = true}).encode("É"), ElementsAre(7));
  EXPECT_THAT(Tokenizer(vocabulary).encode("É中中"), ElementsAre(6, 8, 8));
  EXPECT_THAT(Tokenizer(vocabulary, {.split_chinese = false}).encode("中中"), ElementsAre(8, 9));
}

TEST(Tokenizer, BytesThatAreNotUtf8AreLeftOut) {
  const Tokenizer tokenizer = letter_tokenizer();
  EXPECT_EQ(tokenizer.encode("x\xffy\xed\xa0\x80z \xe4\xb8"), tokenizer.encode("xyz"));
}

TEST(Tokenizer, TheFingerprintCoversTokensOrderAndCasing) {
  auto tokens = testing::letter_tokens();
  const std::uint64_t fingerprint = letter_tokenizer().fingerprint();
  EXPECT_EQ(Tokenizer(Vocabulary(tokens), {.strip_accents = true}).fingerprint(), fingerprint);
  EXPECT_NE(Tokenizer(Vocabulary(tokens), {.cased = true}).fingerprint(), fingerprint);
  std::swap(tokens[7], tokens[8]);
  EXPECT_NE(Tokenizer(Vocabulary(tokens)).fingerprint(), fingerprint);
}

TEST(Tokenizer, LinesComeBackInOrderOnAnyThreads) {
  const testing::TempDir folder;
  std::string input;
  std::string expected;
  for (int line = 0; line < 3000; ++line) {
    input += std::string(line % 50, '!') + "\r\n";
    for (int token = 0; token < line % 50; ++token) expected += token == 0 ? "5" : " 5";
    expected += '\n';
  }
  for (const int threads : {1, 3}) {
    std::string output;
    tokenize_lines(letter_tokenizer(), folder.write("lines", input),
                   [&](std::string_view lines) { output += lines; }, {.threads = threads});
    EXPECT_TRUE(output == expected) << threads;
  }
}

TEST(Vocabulary, KeepsIdsAsWindowsAndEditorsSaveIt) {
  const testing::TempDir folder;
  const Vocabulary vocabulary =
      Vocabulary::load(folder.write("vocab.txt", "\xef\xbb\xbfx\r\n\r\ny \r\nx\r\n\r\n"));
  EXPECT_THAT(vocabulary.tokens(), ElementsAre("x", "", "y", "x"));
  vocabulary.save(folder / "new/copy.txt");
  EXPECT_EQ(Vocabulary::load(folder / "new/copy.txt").fingerprint(), vocabulary.fingerprint());
  EXPECT_THAT(error_from<InputError>([&] { vocabulary.token(4); }),
              HasSubstr("id 4 is outside the vocabulary of 4"));
}

TEST(Vocabulary, OneThatCannotServeIsRefusedByName) {
  const testing::TempDir folder;
  const auto refusal = [&](std::string_view contents) {
    return error_from<InputError>([&] { Tokenizer::load(folder.write("vocab.txt", contents)); });
  };
  EXPECT_THAT(refusal("[PAD]\n[UNK]\n[CLS]\n[SEP]\na\n"),
              AllOf(HasSubstr("vocab.txt"), HasSubstr("no [MASK]")));
  EXPECT_THAT(refusal("\n"), HasSubstr("is empty"));
  EXPECT_THAT(refusal(std::string(5000, 'a')), HasSubstr("vocab.txt:1: the line is longer"));
  EXPECT_THAT(refusal(std::string(kSpecial) + "the\nThe\nÉcole\n"), HasSubstr("use `cased = true`"));
  EXPECT_THAT(Tokenizer::load(folder / "vocab.txt", true).encode("The"), ElementsAre(6));
  EXPECT_NO_THROW(Tokenizer::load(folder.write("vocab.txt", std::string(kSpecial) + "<S>\nℝ\n")));
}

TEST(WordTable, AgreesWithAMapOnKeysThatDifferInAnyOneByte) {
  text::WordTable table;
  std::map<std::string, std::int64_t, std::less<>> expected;
  for (std::uint32_t draw = 0; draw < 5000; ++draw) {
    std::string key(1 + random::draw(1, draw) % 40, 'a');
    key[random::draw(2, draw) % key.size()] = static_cast<char>(random::draw(3, draw) % 3);
    ++expected[key];
    ++table[std::string_view(text::WordTable::padded(key)).substr(0, key.size())];
  }
  ASSERT_EQ(table.size(), expected.size());
  for (std::size_t index = 0; index < table.size(); ++index) {
    const std::string_view key = table.key(index);
    EXPECT_EQ(*table.find(key), expected.find(key)->second);
  }
}

}  // namespace
}  // namespace levin
