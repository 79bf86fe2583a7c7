#include <gmock/gmock.h>

#include <algorithm>
#include <set>

#include "core/files.hpp"
#include "core/random.hpp"
#include "formats/tfrecord.hpp"
#include "levin/tasks/masked_text.hpp"
#include "support/bert_samples.hpp"
#include "support/errors.hpp"
#include "tasks/pretraining/examples.hpp"
#include "tasks/pretraining/held_out_text.hpp"
#include "tasks/pretraining/records.hpp"

namespace levin::tasks {
namespace {

using ::testing::ElementsAre;
using testing::error_from;
using ::testing::HasSubstr;
using Ids = std::vector<std::int32_t>;

constexpr std::int32_t kFirstWord = 5;
constexpr std::int32_t kMask = 4;

// The true ids of the first or the second part.
Ids part_of(const MaskedText& text, int type) {
  Ids ids = text.ids;
  for (std::size_t target = 0; target < text.targets.size(); ++target)
    ids[text.positions[target]] = text.targets[target];
  Ids part;
  for (std::size_t position = 0; position < ids.size(); ++position) {
    if (text.types[position] == type && ids[position] >= kFirstWord) part.push_back(ids[position]);
  }
  return part;
}

class PretrainingExamples : public ::testing::Test {
 protected:
  TokenStore store_of(const std::string& text, const std::string& vocabulary = testing::letter_vocabulary()) {
    const Corpus corpus{
        .paths = {folder_.write("corpus.txt", text)}, .form = CorpusForm::sentences, .threads = 1};
    return TokenStore::open_or_prepare(corpus, Tokenizer::load(folder_.write("vocab.txt", vocabulary)),
                                       folder_ / "cache");
  }

  // Every word occurs once, and ids rise through the corpus, so an id says where it comes from. Documents
  // have from 1 to 14 sentences, of 1 to 12 words.
  TokenStore numbered_store() {
    std::string vocabulary = "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\n";
    std::string text;
    document_of_.assign(kFirstWord, -1);
    for (int document = 0; document < 56; ++document) {
      for (int sentence = 0; sentence <= document % 14; ++sentence) {
        sentence_starts_.insert(static_cast<std::int32_t>(document_of_.size()));
        for (std::uint64_t left = 1 + random::draw64(document, sentence) % 12; left > 0; --left) {
          const std::string word = "w" + std::to_string(document_of_.size());
          document_of_.push_back(document);
          vocabulary += word + '\n';
          text += word + ' ';
        }
        text += '\n';
      }
      text += '\n';
    }
    return store_of(text, vocabulary);
  }

  static std::vector<MaskedText> draw(const PretrainingData& data, int passes, std::uint64_t seed = 0) {
    std::vector<MaskedText> texts;
    for (int epoch = 0; epoch < passes; ++epoch) {
      for (std::int64_t index = 0; index < data.size(); ++index)
        texts.push_back(data.text(index, {seed, epoch}));
    }
    return texts;
  }

  testing::TempDir folder_;
  std::vector<int> document_of_;
  std::set<std::int32_t> sentence_starts_;
};

TEST_F(PretrainingExamples, TheLabelTellsTheTruth) {
  for (const MaskedText& text : draw(*examples_of(numbered_store(), {.sequence_length = 32}), 5)) {
    const Ids first = part_of(text, 0);
    const Ids second = part_of(text, 1);
    ASSERT_LE(text.ids.size(), 32U);
    ASSERT_FALSE(first.empty());
    EXPECT_EQ(first.back() - first.front() + 1, std::ssize(first));
    EXPECT_EQ(document_of_[first.front()], document_of_[first.back()]);
    ASSERT_EQ(second.empty(), text.next_sentence == NextSentence::no_pair);
    if (second.empty()) continue;
    EXPECT_TRUE(sentence_starts_.contains(second.front()));
    EXPECT_EQ(document_of_[second.front()], document_of_[second.back()]);
    if (text.next_sentence == NextSentence::follows) {
      EXPECT_EQ(second.front(), first.back() + 1);
    }
    EXPECT_EQ(document_of_[second.front()] == document_of_[first.back()],
              text.next_sentence == NextSentence::follows);
  }
}

TEST_F(PretrainingExamples, LengthsAndEdgesDoNotGiveTheLabelAway) {
  std::map<std::string, std::array<double, 2>> counts;
  for (const MaskedText& text : draw(*examples_of(numbered_store(), {.sequence_length = 32}), 80)) {
    if (text.next_sentence == NextSentence::no_pair) continue;
    const Ids first = part_of(text, 0);
    const Ids second = part_of(text, 1);
    const auto count = [&](const char* cue, auto value) {
      ++counts[cue + std::to_string(value)][static_cast<int>(text.next_sentence)];
    };
    count("any ", 0);
    count("length ", text.ids.size() / 8);
    count("first ", first.size() / 8);
    count("second ", second.size() / 8);
    count("ends a sentence ", sentence_starts_.contains(second.back() + 1));
    count("starts a document ", document_of_[second.front()] != document_of_[second.front() - 1]);
  }
  for (const auto& [cue, labels] : counts) {
    EXPECT_LT(std::abs(labels[0] - labels[1]), 4 * std::sqrt(labels[0] + labels[1])) << cue;
  }
}

TEST_F(PretrainingExamples, MasksFollowTheRecipe) {
  double tokens = 0;
  double targets = 0;
  double hidden = 0;
  double kept = 0;
  for (const MaskedText& text : draw(*examples_of(numbered_store(), {.sequence_length = 64}), 30)) {
    ASSERT_FALSE(text.targets.empty());
    ASSERT_TRUE(std::ranges::is_sorted(text.positions, std::less_equal()));
    tokens += static_cast<double>(part_of(text, 0).size() + part_of(text, 1).size());
    for (std::size_t target = 0; target < text.targets.size(); ++target) {
      ASSERT_GE(text.targets[target], kFirstWord);
      ++targets;
      hidden += text.ids[text.positions[target]] == kMask ? 1 : 0;
      kept += text.ids[text.positions[target]] == text.targets[target] ? 1 : 0;
    }
  }
  EXPECT_NEAR(targets / tokens, 0.15, 0.005);
  EXPECT_NEAR(hidden / targets, 0.8, 0.015);
  EXPECT_NEAR(kept / targets, 0.1, 0.015);
}

TEST_F(PretrainingExamples, ATenthIsShort) {
  const auto texts =
      draw(*examples_of(store_of(testing::letter_corpus(2, 1000)), {.sequence_length = 32}), 6);
  const auto is_short = [](const MaskedText& text) { return text.ids.size() < 32; };
  EXPECT_NEAR(static_cast<double>(std::ranges::count_if(texts, is_short)) / static_cast<double>(texts.size()),
              0.1, 0.025);
}

TEST_F(PretrainingExamples, PassesSeeAllTheText) {
  const TokenStore store = numbered_store();
  for (const bool next_sentence : {true, false}) {
    std::set<std::int32_t> seen;
    for (const MaskedText& text :
         draw(*examples_of(store, {.sequence_length = 12, .next_sentence = next_sentence}), 30)) {
      for (const int type : {0, 1}) std::ranges::copy(part_of(text, type), std::inserter(seen, seen.end()));
    }
    EXPECT_EQ(std::ssize(seen), store.token_count());
  }
}

TEST_F(PretrainingExamples, TrainingDrawsAfreshAndValidationDoesNot) {
  const TokenStore store = store_of(testing::letter_corpus());
  const auto afresh = examples_of(store, {});
  EXPECT_EQ(draw(*afresh, 2), draw(*examples_of(store, {}), 2));
  EXPECT_NE(draw(*afresh, 1), draw(*afresh, 1, 7));
  EXPECT_NE(afresh->text(0, {0, 0}), afresh->text(0, {0, 1}));
  const auto fixed = examples_of(store, {}, Drawing::fixed);
  EXPECT_EQ(fixed->text(3, {0, 0}), fixed->text(3, {7, 1}));
}

TEST_F(PretrainingExamples, WholeWordsAreMaskedTogether) {
  std::string words;
  for (int word = 0; word < 20; ++word) words += "abc ";
  const auto data = examples_of(
      store_of(words), {.next_sentence = false, .mask_rate = 0.25, .whole_words = true, .short_rate = 0});
  for (const MaskedText& text : draw(*data, 10)) {
    ASSERT_EQ(text.positions.size(), 15U);
    for (int piece = 0; piece < 15; ++piece)
      EXPECT_EQ(text.positions[piece], text.positions[piece - piece % 3] / 3 * 3 + 1 + piece % 3);
  }
}

TEST_F(PretrainingExamples, OneWordIsATargetAndMaskInACorpusIsText) {
  EXPECT_THAT(examples_of(store_of("a"), {.next_sentence = false})->text(0, {}).positions, ElementsAre(1));
  EXPECT_EQ(examples_of(store_of("abcdef"), {.next_sentence = false, .whole_words = true})
                ->text(0, {})
                .positions.size(),
            1U);
  const MaskedText text =
      examples_of(store_of("a [MASK] b"), {.next_sentence = false, .mask_rate = 1, .short_rate = 0})
          ->text(0, {});
  EXPECT_EQ(text.targets.size(), 8U);
  EXPECT_THAT(text.targets, ::testing::Not(::testing::Contains(kMask)));
}

TEST_F(PretrainingExamples, SaysWhenPairsCannotBeMade) {
  for (const char* text : {"a b\nc d\ne f\n", "a b\n\nc d\n\ne f\n"}) {
    const TokenStore store = store_of(text);
    EXPECT_THAT(error_from<InputError>([&] { examples_of(store, {}); }),
                ::testing::AllOf(HasSubstr("pairs cannot be made"), HasSubstr("`next_sentence = false`")));
    EXPECT_TRUE(examples_of(store, {.next_sentence = false})->get(0, {}).values.empty());
  }
}

TEST_F(PretrainingExamples, APreviewShowsWhatIsHidden) {
  const MaskedText text{{2, 4, 3, 6, 3}, {0, 0, 0, 1, 1}, {1}, {5}, NextSentence::random};
  EXPECT_EQ(describe(text, store_of("a").tokenizer()),
            "[CLS] {[MASK]|a} [SEP] b [SEP] (the second part is random)");
}

TEST_F(PretrainingExamples, RecordsHoldEachPassOnce) {
  const TokenStore store = numbered_store();
  const ExampleOptions options{.sequence_length = 48};
  const std::int64_t count =
      write_tfrecords(*examples_of(store, options), options, 2, 7, folder_ / "a.tfrecord");
  const auto records = read_tfrecords({folder_ / "a.tfrecord", folder_ / "a.tfrecord"}, store.tokenizer());
  ASSERT_EQ(records->size(), 2 * count);
  std::vector<MaskedText> read = draw(*records, 1);
  EXPECT_TRUE(std::equal(read.begin(), read.begin() + count, read.begin() + count));
  read.resize(count);
  const std::vector<MaskedText> drawn = draw(*examples_of(store, options), 2, 7);
  EXPECT_NE(read, drawn);
  EXPECT_TRUE(std::ranges::is_permutation(read, drawn));
}

TEST_F(PretrainingExamples, BadRecordsAreNamedAtTheStart) {
  const Tokenizer tokenizer = store_of("a").tokenizer();
  const formats::TfExample good{.integers = {{"input_ids", {2, 4, 3, 0}},
                                             {"input_mask", {1, 1, 1, 0}},
                                             {"segment_ids", {0, 0, 0, 0}},
                                             {"masked_lm_positions", {1, 0}},
                                             {"masked_lm_ids", {5, 0}},
                                             {"next_sentence_labels", {0}}},
                                .floats = {{"masked_lm_weights", {1, 0}}}};
  const auto refusal = [&](const char* name, const std::vector<std::int64_t>& values, int max_length = 512) {
    formats::TfExample bad = good;
    bad.integers[name] = values;
    if (values.empty()) bad.integers.erase(name);
    const auto file = folder_.write("a.tfrecord", formats::frame_record(encode_example(good)) +
                                                      formats::frame_record(encode_example(bad)));
    return error_from<InputError>([&] { read_tfrecords({file}, tokenizer, {.max_length = max_length}); });
  };
  EXPECT_THAT(refusal("input_ids", {2, 900, 3, 0}),
              HasSubstr("a.tfrecord, record 2 has the id 900, and the vocabulary has only 57"));
  EXPECT_THAT(refusal("input_ids", {9, 4, 3, 0}), HasSubstr("[CLS] is 2"));
  EXPECT_THAT(refusal("input_mask", {1, 0, 1, 0}), HasSubstr("after its padding"));
  EXPECT_THAT(refusal("input_mask", {1, 1, 1, 1}, 3), HasSubstr("only 3 positions"));
  EXPECT_THAT(refusal("masked_lm_positions", {3, 0}), HasSubstr("value 3 in masked_lm_positions"));
  EXPECT_THAT(refusal("segment_ids", {0}), HasSubstr("1 values in segment_ids"));
  EXPECT_THAT(refusal("masked_lm_ids", {}), HasSubstr("no masked_lm_ids"));
}

std::set<std::int32_t> words_in(const std::vector<MaskedText>& texts) {
  std::set<std::int32_t> words;
  for (const MaskedText& text : texts) {
    for (const int type : {0, 1}) std::ranges::copy(part_of(text, type), std::inserter(words, words.end()));
  }
  return words;
}

TEST_F(PretrainingExamples, EachWordIsTrainedOnOrHeldOutAndNeverBoth) {
  const TokenStore store = numbered_store();
  for (const bool pairs : {false, true}) {
    const auto [train, held_out] = hold_out(store, 0.1);
    const ExampleOptions options{.sequence_length = 24, .next_sentence = pairs};
    const auto trained = words_in(draw(*examples_of(train, options, Drawing::afresh), 40));
    const auto held = words_in(draw(
        *examples_of(held_out.value(), {.sequence_length = 24, .next_sentence = false}, Drawing::fixed, 128),
        1));
    EXPECT_NEAR(static_cast<double>(held.size()), 0.1 * static_cast<double>(store.token_count()), 3);
    EXPECT_GE(held_out->document_count(), 4);
    EXPECT_EQ(train.document_count() + held_out->document_count(), store.document_count());
    EXPECT_TRUE(std::ranges::none_of(held, [&](std::int32_t word) { return trained.contains(word); }));
    if (!pairs) {
      EXPECT_EQ(std::ssize(trained) + std::ssize(held), store.token_count());
    }
  }
}

TEST_F(PretrainingExamples, CopiesOfADocumentAreHeldOutTogether) {
  std::string documents;
  for (char first = 'a'; first <= 'z'; ++first) {
    for (char second = 'a'; second <= 'j'; ++second) documents.append({first, ' ', second, '\n', '\n'});
  }
  const auto [train, held_out] = hold_out(store_of(documents + documents + documents), 0.1);
  const auto texts_of = [](const StorePart& part) {
    std::set<Ids> texts;
    for (const MaskedText& text :
         draw(*examples_of(part, {.next_sentence = false, .short_rate = 0}, Drawing::fixed), 1))
      texts.insert(part_of(text, 0));
    return texts;
  };
  EXPECT_EQ(texts_of(held_out.value()).size(), 26U);
  EXPECT_EQ(texts_of(train).size(), 234U);
}

TEST_F(PretrainingExamples, ASingleDocumentGivesItsEndAndASingleSentenceNothing) {
  const TokenStore store = store_of(testing::letter_corpus(1, 100));
  const auto [train, held_out] = hold_out(store, 0.1);
  EXPECT_EQ(held_out.value().token_at(0), train.token_count());
  EXPECT_NEAR(static_cast<double>(held_out->token_count()), 45, 5);
  EXPECT_FALSE(hold_out(store_of("a b c d e f g h i j k l\n"), 0.5).held_out);
  EXPECT_EQ(hold_out(store, 0).train.fingerprint(), store.fingerprint());
}

}  // namespace
}  // namespace levin::tasks
