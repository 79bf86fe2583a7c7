#include <fmt/core.h>

#include "formats/json.hpp"
#include "formats/table_support.hpp"

namespace levin::formats {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

class JsonForms : public FormTest {
 protected:
  Rows read(const std::string& file, const std::string& contents, const Cells& columns = {"text", "label"}) {
    return rows_of(folder.write(file, contents), columns);
  }
  std::string refusal(const std::string& file, const std::string& contents) {
    return refusal_of(folder.write(file, contents));
  }
};

TEST_F(JsonForms, EveryShapeGivesTheSameRows) {
  const Rows clean{{"a b", "no"}, {"c", "no"}, {"d", "yes"}};
  const std::string list =
      R"([{"text": "a b", "label": "no"}, {"text": "c", "label": "no"}, {"label": "yes", "text": "d"}])";
  const std::vector<std::pair<std::string, std::string>> files{
      {"list.json", list},
      {"list", "\xef\xbb\xbf\n" + list},
      {"wrapped.json", R"({"version": 1, "data": )" + list + "}"},
      {"named.json", "{\n\"tickets\": " + list + "\n}"},
      {"broken_line.json",
       "{\"rows\": [\n{\"text\": \"a b\", \"label\": \"no\"},\n{\"text\": \"c\", \"label\": "
       "\"no\"},\n{\"text\": \"d\", \"label\": \"yes\"}]}"},
      {"spread.json",
       "{\n\"text\": \"a b\", \"label\": \"no\"}\n{\n\"text\": \"c\", \"label\": \"no\"}\n{\"text\": \"d\", "
       "\"label\": \"yes\"}"},
      {"columns.json", R"({"text": ["a b", "c", "d"], "label": ["no", "no", "yes"]})"},
      {"by_column.json",
       R"({"text": {"9": "a b", "10": "c", "2": "d"}, "label": {"2": "yes", "9": "no", "10": "no"}})"},
      {"by_index.json",
       R"({"0": {"text": "a b", "label": "no"}, "1": {"text": "c", "label": "no"}, "2": {"text": "d", "label": "yes"}})"},
      {"split.json",
       R"({"columns": ["text", "label"], "index": [0, 1, 2], "data": [["a b", "no"], ["c", "no"], ["d", "yes"]]})"},
      {"classes.json", R"({"no": ["a b", "c"], "yes": ["d"]})"},
      {"intents.json",
       R"({"intents": [{"tag": "no", "patterns": ["a b", "c"], "responses": []}, {"tag": "yes", "patterns": ["d"]}]})"},
      {"classes.yaml", "---\nno:\n  - a b\n  - 'c'\nyes: [d]\n"},
      {"below.yml", "intents:\n  no: [a b, c]\n  yes: [d]\n"},
      {"rows.yml", "- {text: a b, label: &x no}\n- {text: c, label: *x}\n- {text: d, label: yes}\n"},
      {"rasa.yml",
       "version: '3.1'\nnlu:\n- intent: no\n  examples: |\n    - [a](thing) b\n    - [c]{\"entity\": \"x\"}\n"
       "- synonym: s\n  examples: |\n    - q\n- intent: yes\n  examples:\n  - text: |\n      d\n"},
      {"a.train", "__label__no , a b\r\n\r\n__label__no\u00a0c\nd __label__yes\n"},
  };
  for (const auto& [file, contents] : files) EXPECT_EQ(read(file, contents), clean) << file;
}

TEST_F(JsonForms, ColumnsKeepTheOrderOfTheFile) {
  const auto path = folder.write("a.jsonl", R"({"subject": "a", "body": "b"})");
  EXPECT_THAT(TableReader(path).columns(), ElementsAre("subject", "body"));
  EXPECT_THAT(TableReader(path, {.sorts_members = true}).columns(), ElementsAre("body", "subject"));
}

TEST_F(JsonForms, TwoListsOfOneLengthNeedANameToTellColumnsFromClasses) {
  const std::string both = R"({"x": ["a", "b"], "y": ["c", "d"]})";
  for (const char* file : {"a.json", "a.yml"})
    EXPECT_THAT(refusal(file, both),
                HasSubstr(R"("x" and "y" have one length, so they may be two columns or)"));
  options.hints.wanted = {"x"};
  EXPECT_EQ(read("a.json", both, {"x", "y"}), (Rows{{"a", "c"}, {"b", "d"}}));
  options.hints.wanted = {"label"};
  EXPECT_EQ(read("a.json", both), (Rows{{"a", "x"}, {"b", "x"}, {"c", "y"}, {"d", "y"}}));
}

TEST_F(JsonForms, ListsOfOneLengthMayShowWhatTheyAre) {
  EXPECT_EQ(read("a.json", R"({"x": ["a"], "y": ["b"], "z": ["c"]})"),
            (Rows{{"a", "x"}, {"b", "y"}, {"c", "z"}}));
  EXPECT_EQ(read("a.json", R"({"q": ["a", "b"], "c": ["x", "x"]})", {"q", "c"}),
            (Rows{{"a", "x"}, {"b", "x"}}));
  EXPECT_THAT(refusal("a.json", R"({"text": ["a", "b"], "label": ["x"]})"),
              HasSubstr("a.json: its columns differ in length"));
}

TEST_F(JsonForms, SplitsAreNeverJoined) {
  const std::string both = R"({"train": [{"text": "a", "label": 1}], "test": [{"text": "b", "label": 2}]})";
  EXPECT_THAT(refusal("a.json", both), HasSubstr(R"(it has the splits "train", "test")"));
  options.split = DataSplit::train;
  EXPECT_EQ(read("a.json", both), (Rows{{"a", "1"}}));
  options.split = DataSplit::validation;
  EXPECT_EQ(read("a.json", both), (Rows{{"b", "2"}}));
}

TEST_F(JsonForms, SplitsMayHaveAnyNameAndShape) {
  options.split = DataSplit::train;
  for (const char* file :
       {R"({"trainSet": [{"text": "a", "label": "x"}], "testSet": [{"text": "b", "label": "y"}]})",
        R"({"version": 1, "train": [{"text": "a", "label": "x"}], "test": [{"text": "b", "label": "y"}]})",
        R"({"train": {"text": ["a"], "label": ["x"]}, "test": {"text": ["b"], "label": ["y"]}})",
        R"({"version": 1, "reviews": [{"text": "a", "label": "x"}]})"})
    EXPECT_EQ(read("a.json", file), (Rows{{"a", "x"}})) << file;
}

TEST_F(JsonForms, RowsAreNotTakenForExamples) {
  EXPECT_THAT(
      refusal("a.json", R"({"one": [{"text": "a", "label": 1}], "two": [{"text": "b", "label": 2}]})"),
      HasSubstr("several lists of rows"));
  EXPECT_EQ(read("a.json", R"([{"message": "a b c", "label": "x", "patterns": ["d", "e"]}])", {"message"}),
            (Rows{{"a b c"}}));
  EXPECT_EQ(read("a.json", R"({"k1": {"text": "a"}, "k2": {"text": "b"}})", {"id", "text"}),
            (Rows{{"k1", "a"}, {"k2", "b"}}));
  EXPECT_EQ(read("a.yml", "x:\n- a\n- Error: b\ntraining: [c]"),
            (Rows{{"a", "x"}, {"Error: b", "x"}, {"c", "training"}}));
}

TEST_F(JsonForms, LabelStudioGivesWhatAPersonChose) {
  const std::string tasks = R"([
    {"data": {"text": "a", "label": "old"}, "annotations": [{"was_cancelled": true, "result": []},
      {"result": [{"value": {"choices": ["new"]}}]}]},
    {"data": {"text": "b"}, "annotations": []}])";
  EXPECT_EQ(read("a.json", tasks, {"text", "labels", "data.label"}),
            (Rows{{"a", R"(["new"])", "old"}, {"b", "[]", ""}}));
  options.needs_labels = true;
  EXPECT_EQ(read("a.json", tasks, {"text"}), (Rows{{"a"}}));
  EXPECT_THAT(notes, ElementsAre(HasSubstr("nobody has labelled are left out: 1")));
}

TEST_F(JsonForms, ParagraphsGiveARowForEachQuestion) {
  const std::string paragraph =
      R"({"context": "c", "qas": [{"question": "q", "answers": []}, {"question": "r"}]})";
  for (const std::string& file :
       {"[" + paragraph + "]", R"({"data": [{"paragraphs": [)" + paragraph + "]}]}"})
    EXPECT_EQ(read("a.json", file, {"question", "context"}), (Rows{{"q", "c"}, {"r", "c"}}));
}

TEST_F(JsonForms, FastTextGivesSeveralLabelsAsAList) {
  EXPECT_EQ(read("a.txt", "__label__a __label__b one  two\n"), (Rows{{"one  two", R"(["a", "b"])"}}));
  EXPECT_EQ(read("a.csv", "label,text\n__label__a,one\n"), (Rows{{"one", "__label__a"}}));
}

TEST_F(JsonForms, ATextMayStartWithABracket) {
  options.form = TableForm::text_or_automatic;
  EXPECT_EQ(read("a.txt", "[deleted]\n[1] see above\n", {"text"}), (Rows{{"[deleted]"}, {"[1] see above"}}));
}

TEST_F(JsonForms, AFaultNamesItsItem) {
  const std::string first = R"([{"text": "a", "label": 1}, )";
  EXPECT_THAT(refusal("a.json", first + R"({"text": "b" "label": 1}])"),
              HasSubstr("a.json, item 2 is not valid JSON"));
  EXPECT_THAT(refusal("a.json", first + "7]"), HasSubstr("a.json, item 2: expected a JSON object"));
  EXPECT_THAT(refusal("a.json", first + "{\"text\": \"\xe9\"}]"),
              HasSubstr("item 2: the row is not valid UTF-8"));
  EXPECT_THAT(refusal("a.json", first), HasSubstr("a.json: its list is not closed"));
  EXPECT_THAT(refusal("a.json", "[]"), HasSubstr("a.json has no rows"));
  EXPECT_THAT(refusal("a.yml", "a:\n  - b\n c: [\n"), HasSubstr("a.yml:3: this is not valid YAML"));
  EXPECT_THAT(refusal("a.yml", ","), HasSubstr("a.yml"));
}

TEST_F(JsonForms, NestingAndExpansionHaveLimits) {
  EXPECT_THAT(refusal("a.json", std::string(100, '[') + std::string(100, ']')), HasSubstr("deeper than 64"));
  EXPECT_THAT(refusal("a.yml", std::string(100, '[') + std::string(100, ']')), HasSubstr("deeper than 64"));
  EXPECT_THAT(refusal("a.yml", "a: &a [*a]\n"), HasSubstr("holds itself"));
  std::string doubling = "a0: &a0 [laugh]\n";
  for (int i = 1; i < 40; ++i) doubling += fmt::format("a{0}: &a{0} [*a{1}, *a{1}]\n", i, i - 1);
  EXPECT_THAT(refusal("a.yml", doubling), HasSubstr("expands to more than the limit"));
}

// The list spans several blocks of the file, so values are cut at every kind of place.
TEST_F(JsonForms, AnyTextsSurviveAListAndYaml) {
  std::mt19937 random(1);
  Rows rows;
  std::string list = "[";
  for (int i = 0; i < 4000; ++i) {
    const Cells& row = rows.emplace_back(Cells{awkward_text(random), awkward_text(random)});
    list += fmt::format(R"({}{}{{"text": {}, "label": {}}})", i == 0 ? "" : ",",
                        random() % 2 == 0 ? "\n " : "", quoted_for_json(row[0]), quoted_for_json(row[1]));
  }
  EXPECT_EQ(read("a.json", list + "]"), rows);
  EXPECT_EQ(read("a.json", R"({"data": )" + list + "]}"), rows);
  EXPECT_EQ(read("a.yaml", list + "]"), rows);
}

TEST_F(JsonForms, AListThatIsCutShortIsNeverTakenForWhole) {
  const std::string whole = R"([{"text": "a\"]", "label": [1]}, {"text": "b", "label": 2}])";
  for (std::size_t size = 1; size < whole.size(); ++size)
    EXPECT_THAT(refusal("a.json", whole.substr(0, size)), HasSubstr("a.json"));
}

}  // namespace
}  // namespace levin::formats
