// Files of questions and their answers, as people and labelling tools save them.

#include "formats/json.hpp"
#include "formats/utf8.hpp"
#include "support/draws.hpp"
#include "tasks/task_file_support.hpp"

namespace levin::tasks {
namespace {

using formats::quoted_for_json;
using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST_F(TaskFile, AnswersAreFoundInEachForm) {
  for (const char* answer :
       {R"("answer": "1")", R"("answer": 1, "answer_start": 13)", R"("answers": ["1"])",
        R"("answers.text": ["1"], "answers.answer_start": [13])",
        R"("answers": {"text": ["1"], "answer_start": [13]})", R"("answers": [{"text": "1", "start": 14}])",
        R"("answers": [{"text": "1", "start": 12}])"}) {
    EXPECT_THAT(
        answers("a.jsonl", fmt::format(R"({{"question": "q", "context": "😀 In 1912 is 1.", {}}})", answer)),
        ElementsAre("q|1|13 14"))
        << answer;
  }
  EXPECT_THAT(reading.warnings, Contains(HasSubstr("taken at the nearest place: 1")));
  EXPECT_THAT(answers("a.csv", "question,context,answer\nq,see [1] here,[1]\nr,nothing,\n"),
              ElementsAre("q|[1]|4 7", "r||0 0"));
  EXPECT_TRUE(reading.head.allows_no_answer);
  EXPECT_THAT(answers("a.csv", "question,context,answer,is_impossible\nq,a b,b,True\n"),
              ElementsAre("q||0 0"));
  const std::string squad = R"({"version": "v2.0",
    "data": [{"paragraphs": [{"context": "a b", "qas": [
      {"question": "q", "is_impossible": true, "answers": []},
      {"question": "r", "answers": [{"text": "c", "answer_start": 2}]}]}]}]})";
  EXPECT_THAT(answers("a.json", squad),
              ElementsAre(HasSubstr("a.json, item 2: the answer \"c\" is not in the context")));
  EXPECT_THAT(answers("a.json", squad.substr(0, 150)),
              ElementsAre(AllOf(HasSubstr("not valid JSON"), HasSubstr("line 4"))));
}

std::string question_line(const std::string& context, const std::string& answer) {
  return fmt::format("{{\"question\": \"q\", \"context\": {}, \"answer\": {}}}\n", quoted_for_json(context),
                     quoted_for_json(answer));
}

TEST_F(TaskFile, RandomAnswersAreFoundHoweverTheyAreTyped) {
  const std::vector<Strings> spellings{{"Oslo", "OSLO", "oslo"}, {"café", "cafe\u0301", "CAFÉ"},
                                       {"it's", "it’s", "it`s"}, {"“so”", "\"so\"", "«so»"},
                                       {"1–2", "1-2", "1 -- 2"}, {"ﬁne", "fine", "ｆｉｎｅ"},
                                       {"Straße", "STRASSE"},    {"한", "\u1112\u1161\u11ab"}};
  const Strings spaces{" ", "  ", "\n", "\u00a0"};
  for (int seed = 0; seed < 200; ++seed) {
    testing::Draws draws(seed);
    std::string part;
    std::string typed;
    for (int count = 1 + draws.below(4); count > 0; --count) {
      const Strings& word = spellings[draws.below(spellings.size())];
      for (std::string* text : {&part, &typed})
        *text += (text->empty() ? "" : spaces[draws.below(spaces.size())]) + word[draws.below(word.size())];
    }
    EXPECT_THAT(answers("a.jsonl", question_line("😀 see " + part + " there", typed)),
                ElementsAre(fmt::format("q|{}|6 {}", part, 6 + formats::count_characters(part))))
        << typed;
  }
  EXPECT_THAT(answers("a.jsonl", question_line("because the US, too", "us")), ElementsAre("q|US|12 14"));
  EXPECT_THAT(answers("a.jsonl", question_line("a a a b, then", "A a b.")), ElementsAre("q|a a b|2 7"));
  EXPECT_THAT(answers("a.jsonl", question_line("because", "US")),
              ElementsAre(HasSubstr("is not in the context")));
  EXPECT_THAT(answers("a.csv", "question,context,answer,answer_start\nq,Rome or rome,rome,0\n"),
              ElementsAre("q|Rome|0 4"));
  EXPECT_THAT(answers("a.csv", "question,context,answer,answer_start\nq,the Romans,roman,4\n"),
              ElementsAre("q|Roman|4 9"));
}

}  // namespace
}  // namespace levin::tasks
