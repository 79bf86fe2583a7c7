// Nothing is misread: a file gives the result of a clean one, or a message with the true cause.

#include "cli/field_support.hpp"
#include "levin/models/folder.hpp"

namespace levin::testing {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::SizeIs;
using ::testing::StartsWith;

class NothingIsMisread : public FieldCase {
 protected:
  Words on(const std::string& file, const std::string& contents) const {
    folder.write(file, contents);
    return {"--input", file};
  }

  // The rows that `predict --output` passes on, without their answers.
  Words passed_on(const Words& input) {
    warnings = warnings_in(levin(predict + input + Words{"--output", "out.csv", "--json"}));
    Words lines = lines_of(read_file(folder / "out.csv"));
    for (std::string& line : lines) line.erase(line.rfind(',', line.rfind(',') - 1));
    return lines;
  }

  Outcome train_on(const std::string& file, const std::string& contents, const Words& flags = {}) const {
    std::filesystem::remove_all(folder / "run");
    folder.write(file, contents);
    return levin(briefly + Words{"--train", file, "--json"} + flags);
  }

  Words classes_of(const Outcome& outcome) const {
    EXPECT_EQ(outcome.status, 0) << outcome;
    return models::SavedModel::load(folder / "run/model").head.labels;
  }

  Words evaluate_as(const Words& labels, const std::string& contents) const {
    models::SavedModel saved = models::SavedModel::load(classifier);
    saved.head.labels = labels;
    saved.save(folder / "model");
    return Words{"evaluate", "--model", "model", "--skip-bad-rows", "--json"} + on("test.csv", contents);
  }

  Words warnings;
};

TEST_F(NothingIsMisread, ExactlyTheNamedEncodingIsDecoded) {
  EXPECT_THAT(passed_on(on("a.csv", "text\nCAF\xc9\x92S\n") + Words{"--encoding", "windows-1252"}),
              ElementsAre("text", "CAFÉ’S"));
  const std::u16string russian = u"Привет, мир\n";
  const Words utf16 = on("a.txt", {reinterpret_cast<const char*>(russian.data()), 2 * russian.size()});
  const Words gbk = on("b.txt", "\xd6\xd0\xce\xc4\n");
  for (const Words& input : {utf16, gbk})
    EXPECT_THAT(refusal(predict + input), AllOf(HasSubstr("UTF-8"), HasSubstr("--encoding")));
  EXPECT_THAT(passed_on(utf16 + Words{"--encoding", "UTF-16LE"}), ElementsAre("text", "\"Привет, мир\""));
  EXPECT_THAT(passed_on(gbk + Words{"--encoding", "GBK"}), ElementsAre("text", "中文"));
}

TEST_F(NothingIsMisread, ARowAsWideAsItsHeaderIsRead) {
  EXPECT_THAT(passed_on(on("a.csv", "text,label,\na dull film,bad,check\nfine,good\n")),
              ElementsAre("text,label,", "a dull film,bad,check", "fine,good,"));
  EXPECT_THAT(passed_on(on("a.csv", "text,label,\n" + repeated("a,b,\n", 1200) + "c,d,check\n")),
              SizeIs(1202));
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("columns without a name were left out of 1 rows")));
  EXPECT_THAT(refusal(predict + on("from_r.tsv", "text\tlabel\n1\ta b\tx\n2\tc\ty\n")),
              HasSubstr("row.names = FALSE"));
  EXPECT_THAT(refusal(predict + on("a.csv", "text,label,\na,x,\nb,y,\ndull, slow,x,\n")),
              HasSubstr("a.csv:4: expected 3 fields but found 4"));
  EXPECT_THAT(refusal(predict + on("spark.csv", "text,label\n\"a \\\"b\\\" c\",x\nd,y\n")),
              HasSubstr("a quote after a backslash"));
}

TEST_F(NothingIsMisread, TheOddRowIsBlamedAndMostRowsAreNeverSkipped) {
  const std::string odd_first = "a,b,early\n" + rows(40, ',', "early", "late");
  const Words by_number{"--no-header", "--text-column", "1", "--label-column", "2"};
  EXPECT_THAT(refusal_in(train_on("a.csv", odd_first, by_number)),
              HasSubstr("a.csv:1: expected 2 fields but found 3"));
  EXPECT_EQ(json_of(train_on("a.csv", odd_first, by_number + Words{"--skip-bad-rows"})).get<int>("skipped"),
            1);

  const std::string mostly_bad = "text,label\n" + rows(20, ',', "early", "late") + repeated("a b c,\n", 21);
  EXPECT_THAT(refusal_in(train_on("a.csv", mostly_bad, {"--skip-bad-rows"})),
              HasSubstr("21 of its 41 rows are bad, which is too many to skip. The first is on line 22: the "
                        "label is blank"));
  const Words split{"split", "--output", "out", "--skip-bad-lines", "--json"};
  EXPECT_THAT(refusal_in(run_levin(split + on("a.txt", "Good.\nCaf\xe9.\nTh\xe9.\n"), launch())),
              HasSubstr("2 of the 3 lines of a.txt are bad"));
  EXPECT_THAT(warnings_in(run_levin(split + on("a.txt", "Good.\nCaf\xe9.\nTea.\n"), launch())),
              ElementsAre("a.txt: bad lines skipped: 1"));
}

TEST_F(NothingIsMisread, AHeaderOnStandardInputGetsNoAnswer) {
  const Words from_input = predict + Words{"--input", "-"};
  const std::string expected = levin(from_input, "a b c\nu v w\n").out;
  ASSERT_THAT(lines_of(expected), SizeIs(2));
  EXPECT_EQ(levin(from_input, "id,feedback\n1,a b c\n2,u v w\n").out, expected);
  EXPECT_EQ(levin(from_input + Words{"--no-header", "--text-column", "2"}, "1,a b c\n2,u v w\n").out,
            expected);
  EXPECT_THAT(refusal_in(levin(from_input, "who;what\nx;a b c d\ny;u v w x\n")), HasSubstr("--text-column"));
  for (const char* table : {",feedback\n0,a b c\n1,u v w\n",
                            "Timestamp,What did you think of it?\n1/2/2020,a b c\n2/2/2020,u v w\n"})
    EXPECT_THAT(refusal_in(levin(from_input, table)), HasSubstr("--text-column"));
  EXPECT_EQ(levin(from_input, "review\na b c\nu v w\n").out, expected);
  for (const char* list : {"很好,很喜欢\n一般,还行\n", "good,cheap\nbad,slow\n", "Great, title\nbad, slow\n"})
    EXPECT_THAT(lines_of(levin(from_input, list).out), SizeIs(2)) << list;
  EXPECT_THAT(
      levin(predict + on("a.csv", "A good film.,x\nA bad film.,y\n") + Words{"--text-column", "1"}).err,
      HasSubstr("was taken as the header. If it is data, use --no-header"));
  EXPECT_THAT(lines_of(levin(from_input, "well, yes\nno, sir\n").out), SizeIs(2));
  EXPECT_THAT(lines_of(levin(from_input + Words{"--no-header"}, "a,b\nc,d\n").out), SizeIs(2));
}

TEST_F(NothingIsMisread, IdsAreTakenForNeitherTextsNorLabels) {
  for (const auto& [name, start] : {std::pair{"id", ""},
                                    {"ticket", "T-"},
                                    {"day", "2024-01-"},
                                    {"created", "2024-01-01 UTC 10:"},
                                    {"tweetId", "some odd id "},
                                    {"page", "https://a.b/"}}) {
    std::string table = std::string(name) + ",label\n";
    for (int row = 0; row < 20; ++row) table += fmt::format("{}{},{}\n", start, row, row % 2);
    EXPECT_THAT(refusal_in(train_on("a.csv", table)), HasSubstr("holds the text")) << name;
    EXPECT_THAT(refusal(predict + Words{"--input", "a.csv"}), HasSubstr("holds the text")) << name;
  }
  EXPECT_THAT(refusal_in(train_on("a.csv", "id,text\n1,a b c\n2,d e f\n3,g h i\n", {"--regression"})),
              HasSubstr("holds the label"));
}

TEST_F(NothingIsMisread, ATableIsReadByItsColumnOrWarnedOf) {
  const Words table = on("a.csv", "id,review\n1,\"a b. c d.\ne f.\"\n2,u v. W x.\n");
  const Words column{"--text-column", "review"};
  const Words embed{"embed", "--model", model};
  EXPECT_THAT(lines_of(levin(embed + table + column).out), SizeIs(2));
  EXPECT_EQ(levin(embed + table + column).out, levin(embed, "a b. c d. e f.\nu v. W x.\n").out);

  const Words plain = on("a.txt", "a b. c d.\ne f.\n\nu v. W x.\n") + Words{"--form", "plain"};
  const std::map<std::string, Words> commands{
      {"out/sentences-00000.txt", {"split"}},
      {"out", {"vocab"}},
      {"out/vocab.txt", {"prepare", "--model", model}},
      {"out/model/model.safetensors", {"pretrain", "--model", model, "--steps", "1", "--seq-length", "16"}}};
  for (const auto& [result, command] : commands) {
    const auto run = [&, &result = result, &command = command](const Words& input) {
      std::filesystem::remove_all(folder / "out");
      const Outcome outcome = run_levin(command + input + Words{"--output", "out", "--json"}, launch());
      warnings = warnings_in(outcome);
      return read_file(folder / result) + json_of(outcome).get<std::string>("fingerprint", "");
    };
    EXPECT_TRUE(run(plain) == run(table + column)) << result;
    EXPECT_THAT(warnings, Not(Contains(HasSubstr("looks like a table"))));
    run(table + (command[0] == "pretrain" ? Words{"--no-nsp"} : Words{}));
    EXPECT_THAT(warnings, Contains(AllOf(HasSubstr("looks like a table"), HasSubstr("--text-column"))));
  }
}

TEST_F(NothingIsMisread, ListsOfLabelsNameTheirTask) {
  const auto with_label = [&](const std::string& label) {
    return refusal_in(train_on("a.jsonl", R"({"text": "a b", "label": ["bug"]})"
                                          "\n"
                                          R"({"text": "c d", "label": )" +
                                              label + "}\n"));
  };
  for (const char* label : {R"(["bug", "ui"])", R"("['bug', 'ui']")", R"("['bug' 'ui']")", "[0, 1, 1]",
                            R"("{bug,ui}")", R"("[bug, ui]")", R"x("('bug', 'ui')")x"})
    EXPECT_THAT(with_label(label), AllOf(HasSubstr("a.jsonl:2"), HasSubstr("task multi-label")));
  for (const char* label : {R"(["B-PER", "O"])", R"("O B-LOC")", R"([[0, 1, "PER"]])"})
    EXPECT_THAT(with_label(label), HasSubstr("task tagging"));
  EXPECT_THAT(refusal_in(train_on("a.csv", "text,label\na,DET\na b,DET NOUN\na b c,DET NOUN VERB\n")),
              HasSubstr("task tagging"));
  EXPECT_THAT(classes_of(train_on("a.csv", "text,label\n" + rows(20, ',', "['bug']", "['ui']"))),
              ElementsAre("bug", "ui"));
  EXPECT_THAT(warnings_in(train_on("a.csv", "text,label\n" + rows(20, ',', "bug", "bug|ui"))),
              Contains(HasSubstr("task multi-label")));
}

TEST_F(NothingIsMisread, JoinedLabelsAndTagsAreNoClassesUnlessTheUserSaysSo) {
  const std::string joined = "text,label\n" + rows(20, ',', "bug#ui", "ui#bug");
  EXPECT_THAT(refusal_in(train_on("a.csv", joined)), HasSubstr("--task multi-label"));
  EXPECT_THAT(classes_of(train_on("a.csv", joined, {"--task=classification"})),
              ElementsAre("bug#ui", "ui#bug"));
  EXPECT_THAT(refusal_in(train_on("a.csv", "text,label1,label2\n" + rows(20, ',', "bug,NONE", "ui,bug"))),
              HasSubstr("--task multi-label"));
  EXPECT_THAT(refusal_in(train_on("a.csv", "text,label\n" + rows(20, ',', "O", "B-PER"))),
              HasSubstr("--task tagging"));
}

TEST_F(NothingIsMisread, AClassHasASpellingFromTheFile) {
  EXPECT_THAT(classes_of(train_on(
                  "a.csv", "text,label\n" + rows(20, ',', "250.00", "250.01") + rows(9, ',', "1E2", "1E2"))),
              ElementsAre("1E2", "250.00", "250.01"));
  std::string lines;
  for (int row = 0; row < 20; ++row)
    lines += fmt::format(R"({{"text": "a {:c}", "label": {}}})"
                         "\n",
                         static_cast<char>('a' + row), row % 2 == 0 ? "1.10" : "1E2");
  EXPECT_THAT(classes_of(train_on("a.jsonl", lines)), ElementsAre("1.10", "1E2"));
  EXPECT_EQ(result_of(Words{"evaluate", "--model", "run"} + on("b.csv", "text,label\na,1.1\nb,100\n"))
                .get<int>("examples"),
            2);
  EXPECT_THAT(warnings_in(train_on("a.csv", "text,label\n" + rows(20, ',', "2.5", "2.50"))),
              Contains(HasSubstr("equal but spelled apart")));
}

TEST_F(NothingIsMisread, NumbersAreIdsOnlyIfAllFit) {
  const std::string from_one = "text,label\n" + repeated("a b,1\n", 5) + "u v,2\n";
  EXPECT_THAT(refusal(evaluate_as({"bad", "good"}, from_one)),
              HasSubstr("test.csv:7: the label 2 is not the id of a class"));
  EXPECT_THAT(refusal(evaluate_as({"1 star", "2 stars"}, "text,label\na b,1\n")),
              HasSubstr("not among the model's"));
  EXPECT_THAT(warnings_in(levin(evaluate_as({"bad", "good"}, "text,label\na b,0\nu v,1\n"))),
              Contains(HasSubstr(R"(0 is "bad", 1 is "good")")));
}

TEST_F(NothingIsMisread, JsonLinesKeepTheirSpellingAndTheirMembers) {
  const Words ids = on("a.jsonl", R"({"id": 12345678901234567890123, "ID": 1.50, "x": NaN, "text": "a"})"
                                  "\n");
  EXPECT_THAT(passed_on(ids), ElementsAre("id,ID,x,text", "12345678901234567890123,1.50,,a"));
  EXPECT_THAT(levin(predict + on("b.jsonl", R"({"id": 12345678901234567890123, "text": "a"})") +
                    Words{"--keep-column", "id"})
                  .out,
              StartsWith(R"({"id": 12345678901234567890123, )"));

  const Words late =
      on("a.jsonl", repeated("{\"text\": \"a\"}\n", 1101) + R"({"text": "b", "note": "late"})");
  passed_on(late);
  EXPECT_THAT(warnings, ElementsAre(AllOf(HasSubstr("\"note\""), HasSubstr("--keep-column"))));
  EXPECT_EQ(passed_on(late + Words{"--keep-column", "text", "note"}).back(), "b,late");
  EXPECT_THAT(warnings, IsEmpty());
  passed_on(late + Words{"--keep-column", "text", "nose"});
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("no row has the member \"nose\"")));
}

TEST_F(NothingIsMisread, JsonLinesAreReadOrTheirTrueFaultIsNamed) {
  const auto answers = [&](const std::string& lines) {
    return lines_of(levin(predict + on("a.jsonl", lines)).out);
  };
  EXPECT_THAT(answers(R"({"text": ")" + repeated("a ", 150'000) + "\"}\n{\"text\": \"b\"}\n"), SizeIs(2));
  EXPECT_THAT(answers(R"({ "text": "a", "low": -Infinity, "more": {"x": [NaN, "}"]}})"), SizeIs(1));
  std::string wide = R"({"text": "a")";
  for (int member = 0; member < 8000; ++member) wide += fmt::format(R"(, "m{}": 0)", member);
  EXPECT_THAT(answers(repeated(wide + "}\n", 5)), SizeIs(5));

  const auto fault = [&](const std::string& text) { return refusal(predict + on("a.json", text)); };
  EXPECT_THAT(fault(R"({"text": "a",})"), HasSubstr("a.json:1: the line is not valid JSON"));
  EXPECT_THAT(answers(R"({"text": {"0": "a", "1": "b"}, "label": {"0": 1, "1": 2}})"), SizeIs(2));
  EXPECT_THAT(answers(R"([ {"text": "a"} ])"), SizeIs(1));
  EXPECT_THAT(fault(R"({"id": 1, "text": ["a", "b"]})"), HasSubstr("holds a JSON list"));
  EXPECT_THAT(fault(R"({"text": "a", "text": "b"})"), HasSubstr("twice"));
  EXPECT_EQ(json_of(run_levin(Words{"split", "--output", "out", "--json"} +
                                  on("a.jsonl", R"({"text": "A.", "x": NaN})"),
                              launch()))
                .get<int>("documents"),
            1);
}

TEST_F(NothingIsMisread, ControlCharactersNeverReachTheTerminal) {
  const std::string red = "\x1b[31m";
  const std::string file = red + "a.csv";
  folder.write(file, "text,label\n" + rows(40, ',', red + "early", "\u009b31m\u202elate"));
  for (const Outcome& outcome :
       {levin(briefly + Words{"--train", file}), levin({"evaluate", "--model", "run", "--input", file}),
        levin({"predict", "--model", "run", "--input", file}),
        levin({"predict", "--model", "run", "--input", file + "x"})}) {
    EXPECT_THAT(outcome.out + outcome.err, AllOf(HasSubstr("\\u001b[31m"), Not(HasSubstr("\x1b")),
                                                 Not(HasSubstr("\u009b")), Not(HasSubstr("\u202e"))));
  }
  EXPECT_THAT(models::SavedModel::load(folder / "run/model").head.labels, Contains(red + "early"));
}

TEST_F(NothingIsMisread, EachRowOfAnOpenPipeIsAnsweredAsItComes) {
  const auto converse = [&](const std::string& command, const std::string& header, const std::string& row) {
    return printed_by("coproc levin " + command + "\nprintf '" + header + "' >&${COPROC[1]}\n" +
                      "for _ in 1 2 3; do printf '" + row +
                      "' >&${COPROC[1]}; read -t 120 -u ${COPROC[0]} && printf +; done");
  };
  const std::string answer = "predict --model $CLASSIFIER --input -";
  EXPECT_EQ(converse(answer, "", "a b\\n"), "+++");
  EXPECT_EQ(converse(answer, "id,text\\n", "1,a b\\n\\n"), "+++");
  EXPECT_EQ(converse(answer, "", R"({"text": "a"}\n)"), "+++");
  EXPECT_EQ(converse("embed --model $BERT", "", "a b\\n"), "+++");
  EXPECT_EQ(converse("embed --model $BERT --text-column x", "id,x\\n", "1,a b\\n"), "+++");
}

}  // namespace
}  // namespace levin::testing
