#include "levin/corpus.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "core/files.hpp"
#include "support/errors.hpp"
#include "support/paths.hpp"

namespace levin {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::ElementsAre;
using testing::error_from;
using ::testing::HasSubstr;

constexpr std::string_view kSplit =
    "Cats purr.\nThey nap, e.g. at noon.\nR&D is well-paid.\n\nDogs bark.\nThey run.\n";

class Corpora : public ::testing::Test {
 protected:
  std::string split(std::string_view contents, Corpus corpus = {}) {
    corpus.paths = {folder.write("input", contents)};
    corpus.on_progress = [this](const CorpusProgress& now) { progress = now; };
    return read_file(split_corpus(corpus, folder / "split").shards.at(0));
  }

  void expect_form(CorpusForm form, std::string_view contents) {
    EXPECT_EQ(split(contents), kSplit) << to_string(form);
    EXPECT_THAT(progress.forms, ElementsAre(form));
    std::string from_windows = "\xef\xbb\xbf";
    for (const char byte : contents) from_windows += byte == '\n' ? "\r\n" : std::string(1, byte);
    EXPECT_EQ(split(from_windows), kSplit) << to_string(form);
  }

  std::string refusal(std::string_view contents, const Corpus& corpus = {}) {
    return error_from<InputError>([&] { split(contents, corpus); });
  }

  testing::TempDir folder;
  CorpusProgress progress;
};

TEST_F(Corpora, EachFormIsRecognizedAndGivesTheSameSentences) {
  expect_form(CorpusForm::sentences, kSplit);
  expect_form(CorpusForm::plain,
              "\nCats purr. They nap, e.g. at noon.\nR&D is well-paid.\n\n \nDogs bark. They run.");
  expect_form(CorpusForm::book,
              "Cats purr. They nap,\ne.g. at noon.\n\n  R&D is well-paid.\n\n\nDogs bark. They\nrun.\n");
  expect_form(CorpusForm::wikiextractor,
              "<doc id=\"1\" url=\"u\" title=\"Cats &amp; co\">\nCats &amp; co\n\nCats purr. They nap, e.g. "
              "at noon.\n\n"
              "R&amp;D is well-paid.\n</doc>\n<doc id=\"2\" url=\"u\" title=\"Stub\">\nStub\n\n</doc>\n"
              "<doc id=\"3\" url=\"u\" title=\"Dogs\">\nDogs bark. They run.\n</doc>\n");
  expect_form(CorpusForm::wikitext,
              " \n = Cats = \n \n Cats purr. They nap, e.g. at noon. \n \n = = Work = = \n \n R&D is well "
              "@-@ paid. \n"
              " = Dogs = \n Dogs bark. They run. \n");
  expect_form(
      CorpusForm::jsonl,
      R"({"id": "1", "url": "u", "title": "Cats", "text": "Cats\n\nCats purr. They nap, e.g. at noon.\nR&amp;D is well-paid."})"
      "\n\n{\"text\": \"\"}\n"
      R"({"n": [1], "text": "Dogs bark.\r\nThey \u0072un."})");
}

TEST_F(Corpora, TheFormAndTheFieldCanBeNamed) {
  EXPECT_EQ(split("One. Two.\nThree.\n", {.form = CorpusForm::lines}), "One.\nTwo.\n\nThree.\n");
  EXPECT_EQ(split("One. Two.\n", {.form = CorpusForm::sentences}), "One. Two.\n");
  EXPECT_EQ(split(R"({"body": "One. Two."})", {.text_field = "body"}), "One.\nTwo.\n");
  EXPECT_EQ(parse_corpus_form(to_string(CorpusForm::wikitext)), CorpusForm::wikitext);
  EXPECT_THAT(error_from<InputError>([] { parse_corpus_form("xml"); }), HasSubstr("unknown form"));
}

TEST_F(Corpora, LinesOfEvenLengthWithoutStopsAreNoBook) {
  const std::string lines = "the cat sat on the mat\nthe dog sat on the log\nthe hen sat on an egg\n";
  EXPECT_EQ(split(lines), lines);
}

TEST_F(Corpora, ABadLineIsNamedOrElseSkippedAndCounted) {
  const std::string latin = "One.\nCaf\xe9.\nTwo.\n";
  EXPECT_THAT(refusal(latin),
              AllOf(HasSubstr("input:2:"), HasSubstr("windows-1252"), HasSubstr("`skip_bad_lines`")));
  EXPECT_EQ(split(latin, {.encoding = "windows-1252"}), "One.\nCafé.\nTwo.\n");
  EXPECT_EQ(split(latin, {.skip_bad_lines = true}), "One.\nTwo.\n");
  EXPECT_EQ(progress.skipped_lines, 1);

  for (const char* bad :
       {R"({"text": "cut)", R"({"body": "x"})", R"({"text": 3})", R"({"text": null})", "[1]"}) {
    const std::string lines = fmt::format("{{\"text\": \"One.\"}}\n{}\n", bad);
    EXPECT_THAT(refusal(lines), HasSubstr("input:2"));
    EXPECT_EQ(split(lines, {.skip_bad_lines = true}), "One.\n");
    EXPECT_EQ(progress.skipped_lines, 1);
  }
}

TEST_F(Corpora, OfSeveralFaultsTheFirstIsReported) {
  const std::string good = fmt::format("{{\"text\": \"{}\"}}\n", std::string(150'000, 'a'));
  for (const int threads : {1, 4}) {
    EXPECT_THAT(refusal(good + "{\n" + good + good + good + good + "\xff\n", {.threads = threads}),
                HasSubstr("input:2"));
  }
}

TEST_F(Corpora, WhatHoldsNoTextIsRefusedAndAnEarlierSplitStays) {
  split("One.\n");
  EXPECT_THAT(refusal(""), HasSubstr("the input is empty"));
  EXPECT_THAT(refusal(" \n\n"), HasSubstr("the input is empty"));
  EXPECT_THAT(refusal("[\n {\"body\": \"a\"}\n]"), HasSubstr("is a table with the columns \"body\""));
  EXPECT_THAT(refusal("<mediawiki xmlns=\"x\">"), HasSubstr("WikiExtractor"));
  EXPECT_THAT(refusal(std::string(700'000, 'a') + "\n\xff"), HasSubstr("not UTF-8"));
  EXPECT_EQ(read_file(folder / "split/sentences-00000.txt"), "One.\n");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder / "split"), {}), 1);
}

TEST_F(Corpora, DocumentsThatSpanChunksComeOutWholeOnAnyThreads) {
  std::string lines;
  for (int line = 0; line < 1500; ++line)
    lines += fmt::format("{}{:0>1000}\n", line % 400 == 399 ? "\n" : "", line);
  for (const int threads : {1, 2, 5}) {
    EXPECT_TRUE(split(lines, {.threads = threads}) == lines) << threads;
    EXPECT_EQ(progress.bytes, std::ssize(lines));
  }
}

TEST_F(Corpora, ShardsReplaceEarlierOnesAndNothingElse) {
  const Corpus corpus{.paths = {folder.write("text/a", "One.\n\nTwo.\n\nThree.\n").parent_path()}};
  const fs::path output = folder.write("text/split/.keep", "").parent_path();
  const SplitResult dealt = split_corpus(corpus, output, 2);
  ASSERT_EQ(dealt.shards.size(), 2U);
  EXPECT_EQ(read_file(dealt.shards[0]), "One.\n\nThree.\n");
  EXPECT_EQ(read_file(dealt.shards[1]), "Two.\n");
  EXPECT_EQ(split_corpus(corpus, output).documents, 3) << "its own output is no input";
  EXPECT_FALSE(fs::exists(dealt.shards[1]));
  EXPECT_TRUE(fs::exists(output / ".keep"));
}

TEST(Paths, AreFilesFoldersGlobsAndLists) {
  const testing::TempDir folder;
  const fs::path b = folder.write("text/b.txt", "");
  const fs::path a = folder.write("text/a.txt", "");
  const fs::path deep = folder.write("text/sub/c", "");
  const fs::path odd = folder.write("x,[1].txt", "");
  folder.write("text/.hidden", "");
  fs::create_directory_symlink(folder / "text", folder / "text/sub/loop");
  EXPECT_THAT(expand_paths({folder / "text"}), ElementsAre(a, b, deep));
  EXPECT_THAT(expand_paths({folder / "t*/*.txt"}), ElementsAre(a, b));
  EXPECT_THAT(expand_paths({b.string() + "," + a.string(), b}), ElementsAre(b, a));
  EXPECT_THAT(expand_paths({odd}), ElementsAre(odd));
}

TEST(Paths, ThatNameNothingAreRefused) {
  const testing::TempDir folder;
  const auto refusal = [](const std::string& path) {
    return error_from<InputError>([&] { expand_paths({path}); });
  };
  EXPECT_THAT(refusal(folder / "missing"), HasSubstr("missing: No such file"));
  EXPECT_THAT(refusal(folder / "*.txt"), HasSubstr("no file matches"));
  EXPECT_THAT(refusal(folder.path()), HasSubstr("has no files"));
  EXPECT_THAT(refusal("gs://bucket/text"), HasSubstr("mount it"));
  EXPECT_THAT(refusal(""), HasSubstr("an empty path"));
}

}  // namespace
}  // namespace levin
