// Files of tags and spans, as people and labelling tools save them.

#include "formats/cells.hpp"
#include "formats/json.hpp"
#include "formats/utf8.hpp"
#include "support/draws.hpp"
#include "tasks/task_file_support.hpp"

namespace levin::tasks {
namespace {

using formats::quoted_for_json;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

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

}  // namespace
}  // namespace levin::tasks
