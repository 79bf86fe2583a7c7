// Tables with several columns of prose, and the hint at another task.

#include "cli/field_support.hpp"

namespace levin::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::SizeIs;

class SeveralColumns : public FieldCase {
 protected:
  // Only the third column of prose tells the class, and every fourth row has no subject.
  SeveralColumns() {
    std::string table = "id,subject,body,wish,label,label_text\n";
    int row = 0;
    const auto letter = [&](int index) {
      return static_cast<char>('h' + random::draw(row, 10 + index) % 12);
    };
    for (const std::string& line :
         lines_of(rows(200, ',', "early,the first letters", "late,the last letters"))) {
      const std::string subject = row % 4 == 0 ? "" : fmt::format("{} {}", letter(0), letter(1));
      table += fmt::format("{},{},{} {} {},{}\n", row, subject, letter(2), letter(3), letter(4), line);
      ++row;
    }
    folder.write("tickets.csv", table);
  }

  std::string answers(const std::string& file, const std::string& contents) const {
    folder.write(file, contents);
    const Outcome outcome = levin({"predict", "--model", "run", "--input", file});
    EXPECT_EQ(outcome.status, 0) << outcome;
    return outcome.out;
  }

  std::string refusal_of(const std::string& contents, const Words& flags = {}) const {
    folder.write("a.csv", contents);
    return refusal(briefly + Words{"--train", "a.csv"} + flags);
  }

  Words on_tickets = finetune + Words{"--train", "tickets.csv", "--output"};
};

TEST_F(SeveralColumns, AClassThatOnlyTheThirdColumnTellsIsFound) {
  const Outcome outcome = levin(on_tickets + Words{"run", "--json"});
  EXPECT_THAT(outcome.err, HasSubstr(R"(texts from "subject", "body", "wish")"));
  EXPECT_THAT(outcome.err, HasSubstr(R"(columns left out: "id"; and "label_text")"));
  EXPECT_GT(metric(json_of(outcome), "val_accuracy"), 0.85);
  EXPECT_EQ(answers("a.csv", "wish,subject,body\nu v w,h i,j k l\na b c,,j k l\n"),
            answers("a.txt", "h i j k l u v w\nj k l a b c\n"));
}

TEST_F(SeveralColumns, AStoppedRunKeepsItsFields) {
  const Words fields{"--text-column", "wish", "body", "id", "subject"};
  result_of(on_tickets + Words{"unbroken"} + fields);
  levin(on_tickets + Words{"run", "--max-time", "0.000001s"} + fields);
  EXPECT_THAT(refusal(on_tickets + Words{"run", "--text-column", "wish", "body", "id"}),
              HasSubstr("--text-column"));
  result_of(on_tickets + Words{"run"});
  EXPECT_TRUE(weights_in("run") == weights_in("unbroken"));
}

TEST_F(SeveralColumns, AModelOfSubjectAndBodyTakesASingleTextAndOneOfTruePairsDoesNot) {
  result_of(briefly + Words{"--train", "tickets.csv", "--text-column", "subject", "body"});
  EXPECT_EQ(answers("a.txt", "j k l\n"), answers("a.csv", "subject,body\n,j k l\n"));
  EXPECT_EQ(answers("a.txt", "j k l\n"), answers("a.jsonl", "{\"body\": \"j k l\"}\n"));
  result_of(briefly + Words{"--train", "tickets.csv", "--text-column", "body", "wish", "--start-over"});
  EXPECT_THAT(refusal({"predict", "--model", "run", "--input", "a.txt"}), HasSubstr("pair of texts"));
}

TEST_F(SeveralColumns, APipeIsJudgedWholeToo) {
  folder.write("late.csv", "text,wish,label\n" + rows(1200, ',', ",early", ",late") +
                               "a b c,d e f,early\nu v w,x y z,late\n");
  EXPECT_THAT(printed_by("levin finetune --model $BERT --steps 1 --output run --train <(cat late.csv) 2>&1"),
              HasSubstr(R"(texts from "text", "wish")"));
}

TEST_F(SeveralColumns, ATaskIsSuggestedOnlyIfItWouldReadTheWholeFileAndUseItsLabels) {
  const auto hints = HasSubstr("has the form of the task");
  std::string pairs = "query,passage\n";
  for (int row = 0; row < 300; ++row) pairs += fmt::format("a b c {0},d e f {0}\n", row);
  EXPECT_THAT(refusal_of(pairs), HasSubstr("try --task embedding"));
  EXPECT_THAT(refusal_of(pairs + "a b c,\n"), Not(hints));
  EXPECT_THAT(refusal_of(pairs, {"--text-column", "qeury", "passage"}), Not(hints));
  EXPECT_THAT(refusal_of(pairs, {"--label-column", "lable"}), Not(hints));

  // Queries that recur are no classes.
  EXPECT_THAT(refusal_of("positive,anchor\n" + rows(40, ',', "k l m", "n o p")),
              HasSubstr("try --task embedding"));

  for (const char* label : {"category", "team"}) {
    const std::string header = fmt::format("title,body,{}\n", label);
    EXPECT_THAT(refusal_of(header + rows(40, ',', "k l m,one", "n o p,one")), Not(hints)) << label;
  }
  EXPECT_THAT(refusal_of("text,label\na b c,\n" + rows(40, ',', "\"food, drink\"", "travel")), Not(hints));
}

TEST_F(SeveralColumns, EmbedGuessesATablesColumnAndTakesOtherLinesAsTheyAre) {
  const Words embed{"embed", "--model", model};
  const std::string expected = levin(embed, "a b c\nu v w\n").out;
  ASSERT_THAT(lines_of(expected), SizeIs(2));
  for (const auto& [file, table] :
       {std::pair{"a.csv", "id,review\n1,a b c\n2,u v w\n"},
        {"a.tsv", "id\tfeedback\n1\ta b c\n2\tu v w\n"},
        {"b.csv", "text\na b c\nu v w\n"},
        {"a.jsonl", "{\"id\": 1, \"text\": \"a b c\"}\n{\"id\": 2, \"text\": \"u v w\"}\n"}}) {
    folder.write(file, table);
    EXPECT_EQ(levin(embed + Words{"--input", file}).out, expected) << file;
    EXPECT_EQ(levin(embed, table).out, expected) << file;
  }
  for (const char* lines : {"title\nclass\n", "a\tb\nc\td\n", "well, yes\nno, sir\n", "\n\n", "[\na\n"}) {
    folder.write("corpus.en", lines);
    EXPECT_THAT(lines_of(levin(embed + Words{"--input", "corpus.en"}).out), SizeIs(2)) << lines;
    EXPECT_THAT(lines_of(levin(embed, lines).out), SizeIs(2)) << lines;
  }
  EXPECT_THAT(lines_of(levin(embed + Words{"--no-header"}, "id,text\n1,a\n").out), SizeIs(2));
  EXPECT_EQ(levin(embed, "").status, 0);
}

}  // namespace
}  // namespace levin::testing
