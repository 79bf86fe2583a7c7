#include "tasks/question_answering/question_file.hpp"

#include <nlohmann/json.hpp>

#include "core/fail.hpp"
#include "formats/cells.hpp"
#include "tasks/question_answering/loose_match.hpp"
#include "tasks/spans/offsets.hpp"
#include "tasks/tables/json_cells.hpp"
#include "tasks/tables/labels.hpp"

namespace levin::tasks {
namespace {

using formats::Cells;
using formats::Json;
using formats::Row;
using formats::TableReader;

struct GivenAnswer {
  std::string text;
  std::optional<std::int32_t> start;
};

// These throw `InputError` with what is wrong with a row.

// A text; or one answer as SQuAD has it; or all of them by columns, as Hugging Face's datasets have them.
void add_answers(const Json& value, std::vector<GivenAnswer>& answers) {
  if (value.is_string()) return answers.push_back({value.get<std::string>()});
  const Json& texts = member(value, {"text"});
  const Json& starts = member(value, {"answer_start", "start"});
  if (texts.is_string()) return answers.push_back({texts.get<std::string>(), as_offset(starts)});
  const auto is_text = [](const Json& text) { return text.is_string(); };
  if (!texts.is_array() || !std::ranges::all_of(items_of(texts), is_text))
    refuse("{:.80} is not an answer, such as {{\"text\": \"Paris\", \"answer_start\": 17}}",
           formats::to_text(value));
  for (std::size_t i = 0; i < texts.size(); ++i)
    answers.push_back(
        {texts[i].get<std::string>(), i < items_of(starts).size() ? as_offset(starts[i]) : std::nullopt});
}

std::vector<GivenAnswer> answers_in(const std::string& cell, const std::string& context) {
  const std::optional<Json> value =
      cell != "[]" && context.find(cell) != std::string::npos ? std::nullopt : nested_value(cell);
  std::vector<GivenAnswer> answers;
  if (!value) {
    if (cell.starts_with('{') && cell.find("array(") != std::string::npos)
      refuse("the answer is a NumPy array as pandas prints it; save the table as JSON Lines");
    answers.push_back({cell});
  } else if (value->is_array()) {
    for (const Json& item : *value) add_answers(item, answers);
  } else {
    add_answers(*value, answers);
  }
  std::erase_if(answers, [](const GivenAnswer& answer) { return formats::is_blank(answer.text); });
  return answers;
}

std::optional<std::int32_t> first_offset(const std::string& cell) {
  const Json value = nested_value(cell).value_or(cell);
  return as_offset(items_of(value).empty() ? value : value[0]);
}

// Without a place, a mention that is made of whole words is better than the "1" in "1912".
std::optional<Span> find_exactly(const CodePoints& context, std::string_view text,
                                 std::optional<std::int32_t> start) {
  const std::optional<Span> nearest = context.find_near(text, start.value_or(0));
  for (std::optional<Span> span = nearest; span && !start; span = context.find_from(text, span->end)) {
    if (context.parts_words(span->start) && context.parts_words(span->end)) return span;
  }
  return nearest;
}

// A mention that is typed otherwise wins by being nearer to the stated start, or without one by being whole
// words.
Span place_of(const GivenAnswer& answer, const CodePoints& context, Guessing guess) {
  const std::string_view text = formats::trimmed(answer.text);
  const std::optional<Span> exact = find_exactly(context, text, answer.start);
  const bool is_whole = exact && context.parts_words(exact->start) && context.parts_words(exact->end);
  if (exact && (answer.start ? exact->start == *answer.start : is_whole)) return *exact;
  const std::optional<Span> loose =
      guess == Guessing::whole_file ? find_loosely(context, text, answer.start) : std::nullopt;
  const auto distance = [&](const Span& span) { return std::abs(span.start - answer.start.value_or(0)); };
  if (loose && (!exact || !answer.start || distance(*loose) < distance(*exact))) return *loose;
  if (!exact) refuse("the answer \"{:.60}\" is not in the context", text);
  return *exact;
}

// Finds each question's first answer in its context. How the file counts its starts shows only at its end.
class AnswerPlaces {
 public:
  explicit AnswerPlaces(Guessing guess) : guess_(guess) {}

  /// For the question that will have this `index`. Throws `InputError` if its context lacks the answer.
  void add(Question& question, std::size_t index, GivenAnswer answer) {
    const CodePoints context(*question.context);
    place(question, answer, context);
    if (!answer.start) return;
    const std::string found(context[question.span]);
    if (guess_ == Guessing::whole_file) tally_.add(context, std::array{GivenSpan{*answer.start, 0, found}});
    stated_.emplace_back(index, std::move(answer));
  }

  void finish(std::vector<Question>& questions, const std::string& file, Reading& reading) {
    const Counting counting = tally_.best();
    std::int64_t moved = 0;
    for (auto& [index, answer] : stated_) {
      Question& question = questions[index];
      if (counting != Counting()) {
        const CodePoints context(*question.context);
        if (const auto start = Offsets(context).place_of(answer.start.value_or(0), counting))
          answer.start = start;
        place(question, answer, context);
      }
      if (answer.start != question.span.start && answer.text == formats::trimmed(answer.text)) ++moved;
    }
    if (counting != Counting())
      reading.notes.push_back(fmt::format("{}: the answers' starts count {}", file, counting.description()));
    if (moved == 0) return;
    reading.warnings.push_back(fmt::format(
        "{}: answers that are not at their stated start were taken at the nearest place: {}", file, moved));
  }

 private:
  // A model answers in the context's own spelling, so that is the one to score it by.
  void place(Question& question, const GivenAnswer& answer, const CodePoints& context) const {
    question.span = place_of(answer, context, guess_);
    const bool is_exact = context[question.span] == formats::trimmed(answer.text);
    question.answers.front() = is_exact ? std::string_view(answer.text) : context[question.span];
  }

  Guessing guess_;
  CountingTally tally_;
  std::vector<std::pair<std::size_t, GivenAnswer>> stated_;  // Those that have a start, with their questions.
};

}  // namespace

std::vector<std::size_t> question_columns(const TableReader& table, const TableFormat& format,
                                          const models::HeadInfo& trained) {
  const Cells& given = format.text_columns;
  if (given.size() == 2) return {table.column(given[0]), table.column(given[1])};
  const Cells before = trained.text_columns.size() == 2 ? trained.text_columns : Cells(2);
  const auto question = first_column(table, {before[0], "question", "query"});
  const auto context =
      first_column(table, {before[1], "context", "passage", "paragraph", "document", "text"});
  if (given.empty() && question && context) {
    std::vector columns{*question, *context};
    expect_texts_by_number(table, columns, trained);
    return columns;
  }
  refuse("{}: name the columns of the question and the context, in that order, in `text_columns`; it has {}",
         table.name(), quoted_list(table.columns()));
}

std::vector<Question> read_questions(const Source& source, Reading& reading) {
  expect_one_label_column(source.format);
  TableReader table(source.path, labelled_table(source, {"question", "context", "answer", "answers"}));
  const std::vector<std::size_t> texts = question_columns(table, source.format, source.trained);
  const Cells usual{
      source.trained.label_column, "answers", "answer", "answer_text", "answers.text", "spans", "label"};
  const std::size_t answers =
      choose_column(table, source.format.label_column, usual, "answers", "`label_column`");
  const std::optional<std::size_t> starts =
      first_column(table, {"answer_start", "answers.answer_start", "start"});
  const std::optional<std::size_t> impossible = table.find_column("is_impossible");

  std::vector<Question> questions;
  AnswerPlaces places(source.guess);
  const auto question_in = [&](const Row& row) {
    const std::string& context = row.cells[texts[1]];
    if (formats::is_blank(row.cells[texts[0]])) refuse("the question is blank");
    if (formats::is_blank(context)) refuse("the context is blank");
    const bool shares = !questions.empty() && *questions.back().context == context;
    Question question{.text = row.cells[texts[0]],
                      .context = shares ? questions.back().context : std::make_shared<std::string>(context),
                      .line = row.line};
    if (impossible &&
        (label_key(row.cells[*impossible]) == "true" || label_key(row.cells[*impossible]) == "1"))
      return question;
    std::vector<GivenAnswer> all = answers_in(row.cells[answers], context);
    for (const GivenAnswer& answer : all) question.answers.push_back(answer.text);
    if (all.empty()) return question;
    GivenAnswer& first = all.front();
    if (!first.start && starts) first.start = first_offset(row.cells[*starts]);
    places.add(question, questions.size(), std::move(first));
    return question;
  };
  read_rows(table, source, texts, std::nullopt, reading,
            [&](const Row& row) { questions.push_back(question_in(row)); });
  places.finish(questions, table.name(), reading);
  const Cells& names = table.columns();
  reading.head.text_columns = {names[texts[0]], names[texts[1]]};
  reading.head.label_column = names[answers];
  const auto unanswered =
      std::ranges::count_if(questions, [](const Question& one) { return one.answers.empty(); });
  reading.head.allows_no_answer = unanswered > 0;
  reading.notes.push_back(fmt::format(
      R"({}: questions from "{}", contexts from "{}", answers from "{}"; {} of {} have none)", table.name(),
      names[texts[0]], names[texts[1]], names[answers], unanswered, questions.size()));
  const std::vector used{texts[0], texts[1], answers, starts.value_or(answers), impossible.value_or(answers)};
  if (const auto note = source.trained.text_columns.empty() ? note_of_unused(table, used) : std::nullopt)
    reading.notes.push_back(*note);
  return questions;
}

}  // namespace levin::tasks
