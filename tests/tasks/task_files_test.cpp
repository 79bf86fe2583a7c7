// The files of the tasks beside classification, as people and labelling tools save them.

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include "formats/cells.hpp"
#include "formats/json.hpp"
#include "formats/utf8.hpp"
#include "support/draws.hpp"
#include "support/errors.hpp"
#include "support/paths.hpp"
#include "tasks/embedding/pair_examples.hpp"
#include "tasks/multi_label/label_table.hpp"
#include "tasks/question_answering/question_file.hpp"
#include "tasks/tagging/tagged_file.hpp"

namespace levin::tasks {
namespace {

using formats::quoted_for_json;
using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Strings = std::vector<std::string>;

class TaskFile : public ::testing::Test {
 protected:
  Source source(const std::string& name, const std::string& contents) {
    reading = {};
    return {folder.write(name, contents), format};
  }

  /// These give each row as a line, or else the message that refuses the file.
  template <class Read, class Show>
  Strings shown(const Read& read, const Source& file, const Show& show) {
    Strings lines;
    const std::string refusal = testing::error_from<InputError>([&] {
      for (const auto& row : read(file, reading)) lines.push_back(show(row));
    });
    return lines.empty() ? Strings{refusal} : lines;
  }

  Strings entities(const std::string& name, const std::string& contents) {
    return shown(read_tagged, source(name, contents), [](const TaggedRow& row) {
      std::string line = row.text;
      for (const Entity& entity : row.entities)
        line += fmt::format("|{} {} {}", entity.label, entity.start, entity.end);
      return line;
    });
  }

  Strings labels(const std::string& name, const std::string& contents) {
    return shown(read_label_table, source(name, contents), [&](const MultiLabelRow& row) {
      std::string line = row.text.first;
      for (const int id : row.labels) line += '|' + reading.head.labels[id];
      return line;
    });
  }

  Strings answers(const std::string& name, const std::string& contents) {
    return shown(read_questions, source(name, contents), [](const Question& row) {
      return fmt::format("{}|{}|{} {}", row.text, fmt::join(row.answers, "/"), row.span.start, row.span.end);
    });
  }

  Strings pairs(const std::string& name, const std::string& contents) {
    return shown(read_pairs, source(name, contents), [](const TextPair& row) {
      return fmt::format("{}|{}", fmt::join(row.texts, "|"), row.score.value_or(-1));
    });
  }

  testing::TempDir folder;
  TableFormat format;
  Reading reading;
};

struct RandomSentence {
  Strings words, tags;
  std::string shown;
};

// `scheme` is 0 for IOB1, 1 for IOB2 and 2 for BIOES.
RandomSentence random_sentence(testing::Draws& draws, int scheme) {
  constexpr std::array kWords{"the", "#", "#tag", "Zoë", "😀", "\"", ",", "O", "1", "{", "[", "中"};
  RandomSentence sentence;
  std::string entities;
  std::string before;
  for (int piece = 0, count = 2 + draws.below(4); piece < count; ++piece) {
    const std::string kind = std::array{"", "PER", "creative-work"}[piece == 1 ? 1 : draws.below(3)];
    const std::size_t start = formats::count_characters(sentence.shown) + (piece > 0 ? 1 : 0);
    for (int word = 0, length = 1 + draws.below(3); word < length; ++word) {
      sentence.words.emplace_back(piece == 0 && word == 0 ? "A" : kWords[draws.below(kWords.size())]);
      sentence.shown += (sentence.shown.empty() ? "" : " ") + sentence.words.back();
      char prefix = word == 0 && (scheme > 0 || kind == before) ? 'B' : 'I';
      if (scheme == 2 && word + 1 == length) prefix = word == 0 ? 'S' : 'E';
      sentence.tags.push_back(kind.empty() ? "O" : fmt::format("{}-{}", prefix, kind));
    }
    if (!kind.empty())
      entities += fmt::format("|{} {} {}", kind, start, formats::count_characters(sentence.shown));
    before = kind;
  }
  sentence.shown += entities;
  return sentence;
}

std::string as_conll(const RandomSentence& sentence, int seed) {
  const std::string gap = std::array{"\t", " ", "  ", " \t"}[seed % 4];
  std::string text = seed % 5 == 0 ? "# sent_id = 7\n# text = a b\n" : "";
  for (std::size_t i = 0; i < sentence.words.size(); ++i) {
    const std::array layouts{Strings{sentence.words[i], sentence.tags[i]},
                             Strings{sentence.words[i], "NN", "B-NP", sentence.tags[i]},
                             Strings{std::to_string(i + 1), sentence.words[i], sentence.tags[i], "-", "-"}};
    text += fmt::format("{}{}", fmt::join(layouts[seed / 3 % 3], gap), seed % 7 == 0 ? " \r\n" : "\n");
  }
  return text + (seed % 2 == 0 ? "\t\n\n" : "\n-DOCSTART- -X- O\n\n");
}

TEST_F(TaskFile, RandomSentencesComeBackFromEachSchemeAndLayout) {
  for (int seed = 0; seed < 180; ++seed) {
    testing::Draws draws(seed);
    std::string conll = seed % 11 == 0 ? "\xEF\xBB\xBF" : "";
    std::string json;
    Strings due;
    for (int count = 1 + draws.below(5); count > 0; --count) {
      RandomSentence sentence = random_sentence(draws, seed % 3);
      due.push_back(sentence.shown);
      conll += as_conll(sentence, seed);
      for (Strings* list : {&sentence.words, &sentence.tags})
        std::ranges::transform(*list, list->begin(), quoted_for_json);
      json += fmt::format("{{\"tokens\": [{}], \"ner_tags\": [{}]}}\n", fmt::join(sentence.words, ","),
                          fmt::join(sentence.tags, ","));
    }
    EXPECT_EQ(entities("in.txt", conll), due) << conll;
    EXPECT_EQ(entities("in.jsonl", json), due) << json;
  }
}

TEST_F(TaskFile, RandomSpansAndAnswersKeepTheirCodePoints) {
  for (int seed = 0; seed < 100; ++seed) {
    testing::Draws draws(seed);
    const std::string before = draws.text() + ' ';
    const std::string part = draws.text();
    const std::string text = before + part + ',' + draws.text();
    const std::size_t start = formats::count_characters(before);
    const std::size_t end = start + formats::count_characters(part);
    const std::string spans = fmt::format("[[{}, {}, \"X\"]]", start, end);
    const std::string due = fmt::format("{}|X {} {}", text, start, end);
    EXPECT_THAT(
        entities("in.jsonl", fmt::format(R"({{"text": {}, "label": {}}})", quoted_for_json(text), spans)),
        ElementsAre(due));
    EXPECT_THAT(entities("in.csv", "text,spans\n" + formats::csv_line(Strings{text, spans})),
                ElementsAre(due));
    const std::string squad = fmt::format(
        R"({{"data": [{{"paragraphs": [{{"context": {}, "qas": [{{"question": "q", "answers": [{{"text": {}, "answer_start": {}}}]}}]}}]}}]}})",
        quoted_for_json(text), quoted_for_json(part), start);
    EXPECT_THAT(answers("in.json", squad), ElementsAre(fmt::format("q|{}|{} {}", part, start, end)));
  }
}

TEST_F(TaskFile, RandomLabelsComeBackFromEachForm) {
  const Strings names{"bug", "new idea", "ünï"};
  for (int seed = 0; seed < 40; ++seed) {
    testing::Draws draws(seed);
    std::string joined = "text,labels\n";
    std::string lists;
    std::string flags = "id,bug,text,new idea,ünï\n";
    Strings due;
    for (int row = 0; row < 6; ++row) {
      const int bits = row == 0 ? 7 : draws.below(8);
      Strings own;
      for (int id = 0; id < 3; ++id) {
        if ((bits >> id & 1) != 0) own.push_back(names[id]);
      }
      const std::string text = draws.text();
      due.push_back(own.empty() ? text : fmt::format("{}|{}", text, fmt::join(own, "|")));
      joined += formats::csv_line(Strings{text, fmt::format("{}", fmt::join(own, ", "))});
      std::ranges::transform(own, own.begin(), quoted_for_json);
      lists +=
          fmt::format("{{\"text\": {}, \"labels\": [{}]}}\n", quoted_for_json(text), fmt::join(own, ","));
      flags += formats::csv_line(Strings{std::to_string(row), std::to_string(bits & 1), text,
                                         (bits & 2) != 0 ? "TRUE" : "FALSE", (bits & 4) != 0 ? "1.0" : ""});
    }
    EXPECT_EQ(labels("in.csv", joined), due);
    EXPECT_EQ(labels("in.jsonl", lists), due);
    EXPECT_EQ(labels("in.csv", flags), due);
  }
}

TEST_F(TaskFile, ExportsOfLabellingToolsGiveTheirSpans) {
  // Label Studio counts in UTF-16, in which the emoji is two.
  for (
      const char* file :
      {R"({"id": 1, "text": "😀 Zoë ran", "entities": [{"label": "PER", "start_offset": 2, "end_offset": 5}]})",
       R"({"text": "😀 Zoë ran", "tokens": [{"id": 0}], "spans": [{"start": 2, "end": 6, "label": "PER"}], "answer": "accept"}
              {"text": "turned down", "spans": [], "answer": "reject"})",
       R"([["😀 Zoë ran", {"entities": [[2, 5, "PER"]]}]])", R"(["😀 Zoë ran", {"entities": [[2, 5, "PER"]]}])",
       R"({"classes": ["PER"], "annotations": [["😀 Zoë ran", {"entities": [[2, 5, "PER"]]}]]})",
       R"([{"text": "😀 Zoë ran", "label": [{"start": 3, "end": 6, "text": "Zoë", "labels": ["PER"]}]}])",
       R"([
                {"data": {"text": "not yet"}, "annotations": []},
                {"data": {"text": "😀 Zoë ran"}, "annotations": [{"was_cancelled": true}, {"result": [
                  {"value": {"choices": ["sport"]}},
                  {"value": {"start": 3, "end": 6, "text": "Zoë", "labels": ["PER"]}}]}]}])"}) {
    EXPECT_THAT(entities("in.json", file), ElementsAre("😀 Zoë ran|PER 2 5")) << file;
  }
  EXPECT_THAT(reading.warnings, ElementsAre(HasSubstr("nobody has labelled are left out: 1")));
  EXPECT_THAT(entities("in.csv", "text,entities\n😀 Zoë ran,\"[(2, 5, 'PER')]\"\n"),
              ElementsAre("😀 Zoë ran|PER 2 5"));
  EXPECT_THAT(entities("in.csv", "tokens,tags\n\"['a', \"\"it's\"\"]\",['O' 'U-PER']\n"),
              ElementsAre("a it's|PER 2 6"));
}

TEST_F(TaskFile, TagsWithoutKindsOrPrefixesAreRead) {
  EXPECT_THAT(entities("in.tsv", "word\ttag\na\tB\nb\tI\nc\tB\nd\tO\n"),
              ElementsAre("a b c d|entity 0 3|entity 4 5"));
  EXPECT_THAT(entities("in.txt", "a PER\nb PER\nc O\n"), ElementsAre("a b c|PER 0 3"));
  EXPECT_THAT(entities("in.txt", "a NOUN\nb NOUN\n"), ElementsAre("a b|NOUN 0 1|NOUN 2 3"));
  const std::string conllu = "1-2\tdon't\t_\t_\n1\tdo\tdo\tAUX\n2\tn't\tnot\tPART\n";
  EXPECT_THAT(entities("in.conllu", conllu), ElementsAre(HasSubstr("which of its 4 columns holds the tags")));
  format.label_column = "4";
  EXPECT_THAT(entities("in.conllu", conllu), ElementsAre("do n't|AUX 0 2|PART 3 6"));
}

TEST_F(TaskFile, ConllColumnsAreGuessedOnlyWhereThereIsNoDoubt) {
  EXPECT_THAT(entities("a.tsv", "1\ta\tB-PER\tO\n2\tb\tO\tO\n"), ElementsAre(HasSubstr("give its number")));
  EXPECT_THAT(
      entities("a.tsv", "sentence_id\twords\tlabels\n0\ta\tPER\n0\tb\to\n0\tc\to\n1\td\to\n1\te\tPER\n"),
      ElementsAre("a b c|PER 0 1", "d e|PER 2 3"));
}

std::string repeated(const std::string& text, int times) {
  std::string all;
  for (int i = 0; i < times; ++i) all += text;
  return all;
}

std::string span_line(const std::string& text, const std::string& spans) {
  return fmt::format("{{\"text\": {}, \"spans\": [{}]}}\n", quoted_for_json(text), spans);
}

TEST_F(TaskFile, ARareSpanThatCutsAWordGetsAWarningUnlessItsScriptHasNoSpaces) {
  entities("a.jsonl",
           span_line("Zoë ran", R"([0, 2, "PER"])") + repeated(span_line("Zoë, run", R"([5, 8, "X"])"), 19));
  EXPECT_THAT(reading.warnings, ElementsAre(HasSubstr("a.jsonl:1: a span starts or ends inside a word")));
  entities("a.jsonl", R"({"text": "トヨタは東京に", "spans": [[0, 3, "ORG"], [4, 6, "LOC"]]})");
  EXPECT_THAT(reading.warnings, ElementsAre());
}

TEST_F(TaskFile, ColumnsOfFlagsNeitherHideALabelNorGoMissing) {
  EXPECT_THAT(labels("a.csv", "text,category,urgent,closed\none,\"a,b\",1,0\ntwo,a,0,1\n"),
              ElementsAre("one|a|b", "two|a"));
  EXPECT_THAT(labels("a.csv", "text,a,b,c\nw,1,0,1\nx,0,1,0\ny,0,1,?\nz,1,1,0\n"),
              ElementsAre(HasSubstr("a.csv:4: \"c\" is \"?\"")));
  Source test = source("a.csv", "text,a,b,cs\nw,1,0,1\n");
  test.trained.labels = {"a", "b", "c"};
  EXPECT_THAT(testing::error_from([&] { read_label_table(test, reading); }),
              HasSubstr("no column for the label \"c\""));
  EXPECT_THAT(labels("a.jsonl", R"({"text": "a b", "labels": ["O", "B-PER"]})"),
              ElementsAre(HasSubstr("a tag for each word")));
  EXPECT_THAT(labels("a.jsonl", R"({"text": "a", "accept": ["x", "y"], "answer": "accept"}
                                   {"text": "b", "accept": ["x"], "answer": "reject"})"),
              ElementsAre("a|x|y"));
}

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

TEST_F(TaskFile, BadTagsAndSpansAreRefusedWithTheirLine) {
  const auto refuses = [&](const char* name, const char* file, const char* message) {
    EXPECT_THAT(entities(name, file), ElementsAre(HasSubstr(message)));
  };
  refuses("a.txt", "a B-X\nb O\n\nc\nd O\n", "a.txt:4: expected 2 columns, found 1");
  refuses("a.txt", "a B-X\nb O\nc 0\n", "a.txt:3: the tag \"0\" is not O");
  refuses("a.txt", "a B-X\n\xFF O\n", "a.txt:2: the line is not valid");
  refuses("a.txt", "a O\nb O\n", "has no entities");
  refuses("a.jsonl", R"({"tokens": ["a", "b"], "tags": [0, 1]})", "a.jsonl:1: the tag 0 is a number");
  refuses("a.jsonl", R"({"tokens": ["a", "b"], "tags": ["O"]})", "a.jsonl:1: it has 2 words, but 1 tags");
  refuses("a.jsonl", R"({"text": "ab", "spans": [[0, 3, "X"]]})",
          "a.jsonl:1: the span from 0 to 3 ends after");
  refuses("a.jsonl", R"({"text": "ab", "spans": [[2, 1, "X"]]})", "holds no word");
  refuses("a.jsonl", R"({"text": "a b", "spans": [[0, 3, "X"], [2, 3, "Y"]]})", "overlap");
  refuses("a.json", R"([{"text": "a", "spans": []}, {"text": "a", "spans": [[0, "X"]]}])",
          "a.json, item 2: ");
  refuses("a.csv", "text,tags\na,B-X\nb,O\n", "one word in each row");

  format.skip_bad_rows = true;
  EXPECT_THAT(entities("a.txt", "a B-X\nb O\n\nc\nd O\n"), ElementsAre("a b|X 0 1"));
  EXPECT_EQ(reading.skipped_rows, 1);
}

TEST_F(TaskFile, ListsOfLabelsAreReadAsEachToolPrintsThem) {
  for (const char* cell : {"['bug', 'ui']", "['bug' 'ui']", "('bug', 'ui')", "{'ui', 'bug'}", "{bug,ui}",
                           "[bug, ui]", "bug,ui,bug,", "bug\nui", R"(c("bug", "ui"))",
                           R"({"choices": ["bug", "ui"]})", R"({"bug": 1, "ui": true, "new": 0})"}) {
    EXPECT_THAT(labels("a.csv", "text,tags\n" + formats::csv_line(Strings{"one", cell}) + "two,\n"),
                ElementsAre("one|bug|ui", "two"))
        << cell;
  }
  EXPECT_THAT(
      labels("a.jsonl", "{\"text\": \"a\", \"labels\": [0, 1, 1]}\n{\"text\": \"b\", \"labels\": [1, 0, 0]}"),
      ElementsAre("a|1|2", "b|0"));
  const std::string semicolons = "text,labels\none,bug;ui\ntwo,bug\n";
  EXPECT_THAT(labels("a.csv", semicolons), ElementsAre(HasSubstr("`label_separator = ';'`")));
  EXPECT_THAT(labels("a.csv", "text,labels\none,bug; ui;\ntwo,bug; new;\n"),
              ElementsAre(HasSubstr("may be one label or several")));
  format.label_separator = ";";
  EXPECT_THAT(labels("a.csv", semicolons), ElementsAre("one|bug|ui", "two|bug"));
  format = {.label_columns = {"b", "a"}};
  EXPECT_THAT(labels("a.csv", "text,a,b\none,1,0\ntwo,2,0\n"),
              ElementsAre(HasSubstr("a.csv:3: \"a\" is \"2\", not 0 or 1")));
}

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

TEST_F(TaskFile, TheMarkBetweenLabelsIsFoundWhereItIsPlain) {
  for (const std::string mark : {"#", ";", "|", " | ", "/", "+", " & ", " "}) {
    const std::string file =
        fmt::format("text,label\none,bug\ntwo,bug{0}ui\nthree,ui{0}bug\nfour,new{0}ui\n", mark);
    EXPECT_THAT(labels("a.csv", file), ElementsAre("one|bug", "two|bug|ui", "three|bug|ui", "four|new|ui"))
        << mark;
    EXPECT_EQ(reading.head.label_separator.size(), 1);
  }
  EXPECT_THAT(labels("a.csv", "text,label\none,food#price\ntwo,food#taste\nthree,wine#price\n"),
              ElementsAre(HasSubstr("may be one label or several")));
  EXPECT_THAT(labels("a.csv", "text,label\none,C\ntwo,C#;Go\nthree,Go;C\nfour,C#\n"),
              ElementsAre("one|C", "two|C#|Go", "three|C|Go", "four|C#"));
  EXPECT_THAT(labels("a.csv", "text,label\none,ui/ux\ntwo,ui\nthree,ux\n"),
              ElementsAre("one|ui/ux", "two|ui", "three|ux"));
  Source test = source("a.csv", "text,label\none,ui#bug\n");
  test.trained.labels = {"bug", "ui"};
  EXPECT_THAT(read_label_table(test, reading).at(0).labels, ElementsAre(0, 1));
}

TEST_F(TaskFile, NamesOfLabelsAreReadFromSeveralColumns) {
  const std::string rows = "one,bug,NONE,\ntwo,ui,bug,new\nthree,None,n/a,-\n";
  const Strings due{"one|bug", "two|bug|new|ui", "three"};
  for (const std::string header : {"label1,label2,label3", "Tag 1,Tag 2,Tag 3", "label,label.1,label.2"})
    EXPECT_EQ(labels("a.csv", "text," + header + '\n' + rows), due) << header;
  Source test = source("a.csv", "text,first,second,third\n" + rows);
  test.trained = {.labels = {"bug", "new", "ui"}, .text_columns = {"text"}};
  EXPECT_THAT(read_label_table(test, reading).at(1).labels, ElementsAre(0, 1, 2));
  EXPECT_THAT(labels("a.csv", "text,label1,label2\none,1,0\ntwo,1,1\n"),
              ElementsAre("one|label1", "two|label1|label2"));
  format.label_columns = {"first", "second", "third"};
  EXPECT_EQ(labels("a.csv", "text,first,second,third\n" + rows), due);
  EXPECT_THAT(labels("a.csv", "text,first,second,third\none,present,absent,absent\n"),
              ElementsAre(HasSubstr("not 0 or 1")));
}

TEST_F(TaskFile, RandomSentencesComeBackFromATableWithAWordInEachRow) {
  const Strings headers{"sentence_id,words,labels", "Sentence #,Word,POS,Tag", "id,token,ner_tag",
                        "doc,sent,word,tag",        "word_id,word,tag",        "word,tag"};
  for (int seed = 0; seed < 180; ++seed) {
    testing::Draws draws(seed);
    const std::size_t layout = seed / 3 % headers.size();
    std::string table = headers[layout] + '\n';
    std::string json;
    Strings due;
    for (int number = 0, count = 2 + draws.below(4); number < count; ++number) {
      const RandomSentence sentence = random_sentence(draws, seed % 3);
      due.push_back(sentence.shown);
      for (std::size_t i = 0; i < sentence.words.size(); ++i) {
        const std::string &word = sentence.words[i], &tag = sentence.tags[i], id = std::to_string(number);
        const std::array rows{Strings{id, word, tag},
                              Strings{i == 0 ? "Sentence: " + id : "", word, "NN", tag},
                              Strings{"s" + id, word, tag},
                              Strings{std::to_string(number / 3),
                                      std::to_string(number / 3 == 0 ? number : number - 1), word, tag},
                              Strings{std::to_string(i + 1), word, tag},
                              Strings{word, tag}};
        table += formats::csv_line(rows[layout]);
        json += fmt::format("{{\"sentence\": {}, \"word\": {}, \"tag\": \"{}\"}}\n", id,
                            quoted_for_json(word), tag);
      }
      if (layout + 1 == headers.size()) table += ",\n";
    }
    EXPECT_EQ(entities("in.csv", table), due) << table;
    EXPECT_EQ(entities("in.jsonl", json), due) << json;
  }
}

TEST_F(TaskFile, ATableOfWordsIsReadUnderAnyNameAndAnsweredBySentence) {
  const std::string table =
      "Sentence #,Word,Tag\nSentence: 1,Al,B-PER\n,ran,O\nSentence: 2,to,O\nNA,Rome,B-LOC\n";
  for (const char delimiter : {',', ';', '\t'}) {
    std::string file = table;
    std::ranges::replace(file, ',', delimiter);
    EXPECT_THAT(entities("in.txt", file), ElementsAre("Al ran|PER 0 2", "to Rome|LOC 3 7")) << file;
  }
  const auto sentences = read_sentences(source("in.csv", "sent_id,word\n1,Al\n1,ran\n2,to\n2,Rome\n"));
  EXPECT_THAT(sentences.value().at(1).words, ElementsAre("to", "Rome"));
  EXPECT_FALSE(read_sentences(source("in.csv", "id,word\n1,Al\n2,ran\n")));
  EXPECT_FALSE(read_sentences(source("in.txt", "big world\nsmall world\nsmall talk\n")));
  EXPECT_THAT(entities("in.csv", "sentence,word,tag\n7,Al,B-PER\n9,to,O\n7,ran,O\n9,Rome,B-LOC\n"),
              ElementsAre(HasSubstr("keep the words of each together")));
  format.text_columns = {"text"};
  EXPECT_FALSE(read_sentences(source("in.csv", "doc_id,text\n1,東京に行く\n1,京都に住む\n")));
}

TEST_F(TaskFile, ConlluGivesItsPartsOfSpeech) {
  const std::string file =
      "# text = Don't go\n1-2\tDon't\t_\t_\t_\t_\t_\t_\t_\t_\n1\tDo\tdo\tAUX\tVB\t_\t3\taux\t_\t_\n"
      "2\tn't\tnot\tPART\tRB\t_\t3\tadvmod\t_\t_\n2.1\tyou\tyou\tPRON\tPRP\t_\t_\t_\t3:nsubj\t_\n"
      "3\tgo\tgo\tPART\tVB\t_\t0\troot\t_\tSpaceAfter=No\n";
  EXPECT_THAT(entities("in.conllu", file), ElementsAre("Do n't go|AUX 0 2|PART 3 6|PART 7 9"));
  EXPECT_TRUE(is_tagged(source("in.conllu", file)));
}

TEST_F(TaskFile, AnOutsideTagMayHaveAnotherName) {
  const auto conll = [](const std::string& outside, const std::string& first, const std::string& second) {
    return fmt::format("Al\t{1}\nLee\t{2}\nran\t{0}\nfar\t{0}\naway\t{0}\n", outside, first, second);
  };
  for (const char* outside : {"OTHER", "None", "0", "_", "-", "keine"}) {
    EXPECT_THAT(entities("a.txt", conll(outside, "PER", "PER")), ElementsAre("Al Lee ran far away|PER 0 6"))
        << outside;
    EXPECT_THAT(entities("a.txt", conll(outside, "B-PER", "I-PER")),
                ElementsAre("Al Lee ran far away|PER 0 6"))
        << outside;
  }
  EXPECT_THAT(entities("a.csv", "sentence,word,tag\n1,Al,PER\n1,Lee,PER\n1,ran,\n"),
              ElementsAre("Al Lee ran|PER 0 6"));
  EXPECT_THAT(entities("a.txt", "a NOUN\nb NOUN\nc OTHER\nd OTHER\ne OTHER\n"),
              ElementsAre("a b c d e|NOUN 0 1|NOUN 2 3|OTHER 4 5|OTHER 6 7|OTHER 8 9"));
  EXPECT_THAT(entities("a.txt", "a Nc\nb Nc\nc Vm\nd Sp\n"),
              ElementsAre("a b c d|Nc 0 1|Nc 2 3|Vm 4 5|Sp 6 7"));

  Source older = source("a.txt", conll("OTHER", "PER", "PER"));
  older.guess = Guessing::first_rows;
  EXPECT_EQ(read_tagged(older, reading).at(0).entities.size(), 5)
      << "a run of release 0.2 resumes as it began";
  older = {.path = older.path, .trained = {.labels = {"OTHER", "PER"}}};
  EXPECT_EQ(read_tagged(older, reading).at(0).entities.size(), 5) << "its model is scored as it was trained";
}

TEST_F(TaskFile, TagsAndKindsMayBeNumbers) {
  EXPECT_THAT(
      entities("a.jsonl",
               R"({"text": "Al ran", "annotations": [{"label": 7, "start_offset": 0, "end_offset": 2}]})"),
      ElementsAre("Al ran|7 0 2"));
  const auto rows = [](const char* column, const char* tags) {
    return fmt::format(R"({{"tokens": ["a", "b", "c", "d", "e", "f", "g", "h"], "{}": [{}]}})", column, tags);
  };
  const std::string text = "a b c d e f g h";
  const std::string iob = rows("ner_tags", "1, 2, 1, 0, 5, 0, 0, 0");
  EXPECT_THAT(entities("a.jsonl", iob), ElementsAre(text + "|1 0 3|1 4 5|5 8 9"));
  EXPECT_THAT(entities("a.jsonl", rows("ner_tags", "3, 3, 0, 0, 4, 0, 0, 0")),
              ElementsAre(text + "|3 0 3|4 8 9"));
  EXPECT_THAT(entities("a.jsonl", rows("ner_tags", "1, 2, 3, 0, 1, 3, 0, 0")),
              ElementsAre(HasSubstr("`label_order`")));
  entities("a.jsonl", rows("pos_tags", "0, 0, 0, 0, 0, 1, 2, 2"));
  EXPECT_THAT(reading.head.labels, ElementsAre("0", "1", "2"));
  Source test = source("a.jsonl", iob);
  test.trained.labels = {"LOC", "PER"};
  EXPECT_THAT(testing::error_from<InputError>([&] { read_tagged(test, reading); }), HasSubstr("is a number"));
  format.label_order = {"O", "B-PER", "I-PER", "B-ORG", "I-ORG", "B-LOC"};
  EXPECT_THAT(entities("a.jsonl", iob), ElementsAre(text + "|PER 0 3|PER 4 5|LOC 8 9"));
}

// `unit` is 0 for code points, 1 for UTF-16 and 2 for bytes.
std::size_t length_in(int unit, const std::string& text) {
  if (unit == 2) return text.size();
  return formats::count_characters(text) + (unit == 1 ? std::ranges::count(text, '\xF0') : 0);
}

TEST_F(TaskFile, RandomOffsetsAreReadHoweverTheyCount) {
  constexpr std::array kWords{"😀😀", "Zoë", "naïve", "Αθήνα", "words", "🎉", "Oslo"};
  constexpr std::array kNames{"Ana Ruiz", "Zoë", "Αθήνα"};
  for (int seed = 0; seed < 70; ++seed) {
    testing::Draws draws(seed);
    const int unit = seed % 7 % 3;
    const int past_end = seed % 7 < 3 ? 0 : 1;
    const int first = seed % 7 == 6 ? 1 : 0;
    std::string spans;
    std::string questions;
    Strings due_spans;
    Strings due_answers;
    for (int row = 0; row < 12; ++row) {
      const std::string name = kNames[draws.below(kNames.size())];
      std::string before;
      for (int count = draws.below(12); count > 0; --count)
        before += kWords[draws.below(kWords.size())] + std::string(" ");
      const std::string text =
          fmt::format("{0}{1}{2}{1}", before, name, std::array{" ", ", ", ". "}[draws.below(3)]);
      const std::size_t start = length_in(unit, before) + first;
      spans +=
          span_line(text, fmt::format("[{}, {}, \"X\"]", start, start + length_in(unit, name) - past_end));
      questions += fmt::format(
          "{{\"question\": \"q\", \"context\": \"{}\", \"answer\": \"{}\", \"answer_start\": {}}}\n", text,
          name, start);
      const std::string place = fmt::format("{} {}", length_in(0, before), length_in(0, before + name));
      due_spans.push_back(fmt::format("{}|X {}", text, place));
      due_answers.push_back(fmt::format("q|{}|{}", name, place));
    }
    EXPECT_EQ(entities("in.jsonl", spans), due_spans) << seed;
    EXPECT_EQ(answers("in.jsonl", questions), due_answers) << seed;
    EXPECT_THAT(reading.warnings, ElementsAre());
  }
}

TEST_F(TaskFile, OffsetsThatFitNoCountingOrTwoAreRefused) {
  const std::string good = span_line("Anna Berg", R"([5, 9, "PER"])");
  const std::string mixed = good + good + span_line("Anna Berg", R"([5, 8, "PER"])");
  EXPECT_THAT(entities("a.jsonl", mixed),
              ElementsAre(HasSubstr("a.jsonl:3: the span from 5 to 8 is \"Ber\"")));
  EXPECT_THAT(entities("a.jsonl", span_line("😀😀😀 ab ab ab abcde", R"([13, 15, "X"])")),
              ElementsAre(HasSubstr("may count UTF-16 units from 0, with exclusive ends; or bytes")));
  const std::string slip = span_line("東京に行く", R"([2, 2, "LOC"])");
  EXPECT_THAT(entities("a.jsonl", repeated(span_line("東京に行く", R"([0, 2, "LOC"])"), 9) + slip),
              ElementsAre(HasSubstr("a.jsonl:10: the span from 2 to 2 holds no word")));
  format.skip_bad_rows = true;
  EXPECT_THAT(entities("a.jsonl", mixed), ElementsAre("Anna Berg|PER 5 9", "Anna Berg|PER 5 9"));
  EXPECT_EQ(reading.skipped_rows, 1);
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
