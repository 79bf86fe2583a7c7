// The file of a task beside classification. The letters of the heading choose the task, and how it is read.

#include "fuzz/target.hpp"
#include "tasks/embedding/pair_examples.hpp"
#include "tasks/multi_label/label_table.hpp"
#include "tasks/question_answering/question_file.hpp"
#include "tasks/tagging/tagged_file.hpp"

namespace levin::tasks {
namespace {

using testing::require;

void check_entities(const Source& source, Reading& reading) {
  for (const TaggedRow& row : read_tagged(source, reading)) {
    const CodePoints text(row.text);
    std::int32_t end = 0;
    for (const Entity& entity : row.entities) {
      require(entity.start >= end && entity.end <= text.size() &&
              text[{entity.start, entity.end}] == entity.text);
      end = entity.end;
    }
  }
}

void check_labels(const Source& source, Reading& reading) {
  for (const MultiLabelRow& row : read_label_table(source, reading))
    require(row.labels.empty() || row.labels.back() < std::ssize(reading.head.labels));
}

void check_answers(const Source& source, Reading& reading) {
  for (const Question& question : read_questions(source, reading)) {
    const std::string_view found = CodePoints(*question.context)[question.span];
    require(question.answers.empty() || (!found.empty() && question.answers[0].find(found) != found.npos));
  }
}

void check_pairs(const Source& source, Reading& reading) {
  const std::vector<TextPair> rows = read_pairs(source, reading);
  const PairExamples examples(rows, rows);
  for (std::int64_t i = 0; i < examples.size(); ++i) {
    const TextPair example = examples[i];
    require(example.texts.size() == examples[0].texts.size() && !example.texts.at(1).empty());
  }
}

}  // namespace
}  // namespace levin::tasks

void levin::testing::fuzz(std::string_view input, const TempDir& folder) {
  const std::string_view heading = take_heading(input);
  const auto has = [&](char letter) { return heading.find(letter) != heading.npos; };
  tasks::Source source{folder.write(has('c') ? "in.csv" : "in.txt", input),
                       {.header = !has('n'), .skip_bad_rows = has('s')}};
  if (has('2')) source.format.label_column = "2";
  if (has('k')) source.trained.labels = {"PER", "bug"};
  tasks::Reading reading;
  if (has('l')) return tasks::check_labels(source, reading);
  if (has('q')) return tasks::check_answers(source, reading);
  if (has('p')) return static_cast<void>(tasks::read_sentences(source));
  if (!has('e')) return tasks::check_entities(source, reading);
  tasks::check_pairs(source, reading);
}
