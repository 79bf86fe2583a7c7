// Tables of pairs for an embedder, as people and labelling tools save them.

#include "tasks/task_file_support.hpp"

namespace levin::tasks {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST_F(TaskFile, NoColumnOfPairsIsPassedOverOrTakenForAScoreInSilence) {
  EXPECT_THAT(pairs("a.csv", "sentence1,sentence2,similarity_score\na,b,1\nc,d,3\n"),
              ElementsAre("a|b|1", "c|d|3"));
  EXPECT_THAT(pairs("a.csv", "sentence1,sentence2,label\na,b,1\nc,d,0\n"), ElementsAre("a|b|1", "c|d|0"));
  EXPECT_THAT(pairs("a.csv", "premise,hypothesis,label\na,b,0\nc,d,1\ne,f,2\n"),
              ElementsAre(HasSubstr("may hold classes")));
  EXPECT_THAT(pairs("a.csv", "id,sentence1,sentence2,sentence3,grade\n1,a,b,it is not so,4\n"),
              ElementsAre("a|b|-1"));
  EXPECT_THAT(reading.warnings,
              ElementsAre(HasSubstr("\"grade\" is not used"), HasSubstr("\"sentence3\" is not used")));
  format.text_columns = {"query", "passage"};
  EXPECT_THAT(pairs("a.csv", "query,passage,label\na,b,bank\n"), ElementsAre("a|b|-1"));
}

TEST_F(TaskFile, PairsHaveTheirColumnsGuessedOrAskedFor) {
  EXPECT_THAT(pairs("a.csv", "negative,id,positive,query\nn,1,p,q\n,2,b,a\n"),
              ElementsAre("q|p|n|-1", "a|b||-1"));
  EXPECT_THAT(pairs("a.csv", "de;fr;similarity\nes ist gut;il est bon;4,5\nes ist so;je ne sais;0\n"),
              ElementsAre("es ist gut|il est bon|4.5", "es ist so|je ne sais|0"));
  const std::string bare = "It is good.,It is fine.,4.5\nIt is so.,We do not know.,0\n";
  EXPECT_THAT(pairs("a.csv", bare), ElementsAre(HasSubstr("`header = false`")));
  format.header = false;
  EXPECT_THAT(pairs("a.csv", bare),
              ElementsAre("It is good.|It is fine.|4.5", "It is so.|We do not know.|0"));
  format.header = true;
  EXPECT_THAT(pairs("a.csv", "premise,hypothesis,label\na,b,neutral\n"),
              ElementsAre(HasSubstr("a.csv:2: the score \"neutral\"")));
  EXPECT_THAT(pairs("a.csv", "query,passage\na,\n"),
              ElementsAre(HasSubstr("a.csv:2: the text \"passage\" is blank")));
}

TEST_F(TaskFile, EachNegativeAndPositiveIsRead) {
  for (
      const char* row :
      {R"("positive": "p", "negative_1": "a", "negative_10": "c", "negative_2": "b", "negative_1_id": 4)",
       R"("pos": ["p"], "neg": ["a", "b", "", "c"], "neg_scores": [1, 2, 3, 4])",
       R"("positive_passages": [{"text": "p"}], "negative_passages": [{"text": "a"}, {"text": "b"}, {"text": "c"}])"}) {
    EXPECT_THAT(pairs("a.jsonl", fmt::format(R"({{"query": "q", {}}})", row)), ElementsAre("q|p|a|b|c|-1"))
        << row;
  }
  EXPECT_THAT(pairs("a.csv", "query,pos,neg\nq,['p'],\"['a', \"\"it's\"\"]\"\nr,['s'],[]\n"),
              ElementsAre("q|p|a|it's|-1", "r|s|-1"));
  EXPECT_THAT(pairs("a.csv", "query,passage\nq,['p']\nr,s\nt,[1]\n"),
              ElementsAre("q|['p']|-1", "r|s|-1", "t|[1]|-1"));
  EXPECT_THAT(pairs("a.jsonl", R"({"query": "q", "pos": [17]})"),
              ElementsAre(HasSubstr("no text or list of texts")));
  EXPECT_THAT(pairs("a.jsonl", R"({"query": "q", "pos": []})"), ElementsAre(HasSubstr("\"pos\" is blank")));
  for (const char* row :
       {R"({"query": "q", "pos": ["a", "b"]})", R"({"query": "q", "positive_1": "a", "positive_2": "b"})"}) {
    const TextPair pair = read_pairs(source("a.jsonl", row), reading).at(0);
    EXPECT_THAT(pair.texts, ElementsAre("q", "a"));
    EXPECT_THAT(pair.more_positives, ElementsAre("b"));
  }
}

TEST(PairExamples, UseAllTextsOfARowInOneShape) {
  const std::vector<TextPair> rows{{.texts = {"q", "p", "1", "2", "3", "4", "5", "6", "7"}},
                                   {.texts = {"r", "s", "", "8"}, .more_positives = {"t"}}};
  const PairExamples examples(rows, rows);
  Strings shown;
  for (int i = 0; i < examples.size(); ++i)
    shown.push_back(fmt::format("{}", fmt::join(examples[i].texts, "|")));
  EXPECT_THAT(shown, ElementsAre("q|p|1|2|3|4|5", "q|p|6|7|1|2|3", "r|s|8||||", "r|t|8||||"));
}

}  // namespace
}  // namespace levin::tasks
