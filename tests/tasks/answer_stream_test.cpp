#include "tasks/inference/answer_stream.hpp"

#include <gmock/gmock.h>

#include <latch>

#include "core/fail.hpp"
#include "levin/models/folder.hpp"
#include "support/bert_samples.hpp"
#include "support/errors.hpp"

namespace levin::tasks {
namespace {

using ::testing::ElementsAre;
using testing::error_from;

// Answers each text with itself. `before` runs where a model would tokenize.
struct Echo {
  std::function<void(const std::string& first)> before = [](const std::string&) {};
  InferenceOptions settings{.sequence_length = 16, .batch_size = 2};
  Tokenizer words = models::load_tokenizer(testing::bert_fixture());
  mutable std::vector<std::string> order;

  const InferenceOptions& options() const { return settings; }
  const Tokenizer& tokenizer() const { return words; }
  std::int64_t texts_at_once() const { return settings.batch_size; }

  std::vector<std::string> operator()(const std::vector<Text>& texts) const {
    before(texts[0].first);
    ModelTurn::wait();
    std::vector<std::string> answers;
    for (const Text& text : texts) {
      if (text.first == "!") refuse("a bad text");
      answers.push_back(order.emplace_back(text.first));
    }
    return answers;
  }
};

// Each letter is an item, and "?" cannot be read.
ItemSource<char> letters(std::string text) {
  return {.next = [text, done = std::size_t{0}]() mutable -> std::optional<char> {
            if (done == text.size()) return std::nullopt;
            if (text[done] == '?') refuse("a bad row");
            return text[done++];
          },
          .text_of = [](char letter) { return Text{{letter}}; },
          .share_done = [] { return 0.5; }};
}

struct Written {
  std::string text;

  auto sink() {
    return [this](const auto& /*items*/, const std::vector<std::string>& answers) {
      for (const std::string& answer : answers) text += answer;
    };
  }
};

TEST(AnswerStream, PreparesTheNextBatchMeanwhileAndKeepsTheOrder) {
  std::latch second_has_begun(1);
  const Echo model{.before = [&](const std::string& first) {
    if (first == "a") second_has_begun.wait();
    if (first == "c") second_has_begun.count_down();
  }};
  Written written;
  answer_all(model, letters("abcdefg"), written.sink());
  EXPECT_EQ(written.text, "abcdefg");
  EXPECT_THAT(model.order, ElementsAre("a", "b", "c", "d", "e", "f", "g"));
}

TEST(AnswerStream, WritesTheBatchesBeforeAFaultAndNoneAfterIt) {
  for (const auto& [text, error] :
       {std::pair("abcd?efgh", "a bad row"), std::pair("abcd!efgh", "a bad text")}) {
    Written written;
    const ItemSource<char> source = letters(text);
    EXPECT_EQ(error_from([&] { answer_all(Echo(), source, written.sink()); }), error);
    EXPECT_EQ(written.text, "abcd");
  }
}

TEST(AnswerStream, AnswersAllThatItHasBeforeItReadsOnInAPipe) {
  Written written;
  std::size_t drawn = 0;
  ItemSource<char> source = letters("abcdefg");
  source.share_done = [] { return std::nullopt; };
  source.next = [&, next = source.next] {
    if (drawn++ == 4) {
      EXPECT_EQ(written.text, "abcd");
    }
    return next();
  };
  answer_all(Echo(), source, written.sink());
  EXPECT_EQ(written.text, "abcdefg");
}

}  // namespace
}  // namespace levin::tasks
