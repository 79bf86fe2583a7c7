#pragma once

#include <memory>
#include <string>
#include <vector>

#include "levin/tasks/inference.hpp"
#include "tasks/spans/code_points.hpp"
#include "tasks/tables/reading.hpp"

namespace levin::tasks {

struct Question {
  std::string text;
  std::shared_ptr<const std::string> context;  ///< Neighbours that have the same share it.
  std::vector<std::string> answers;  ///< Each is right. There are none if the context has no answer.
  Span span;                         ///< Of the first.
  std::int64_t line = 0;
};

inline Text input_of(const Question& question) { return {question.text, *question.context}; }

/// From SQuAD's JSON, or from a table of questions, contexts and answers.
std::vector<Question> read_questions(const Source& source, Reading& reading);

/// The columns of the question and the context. Throws `InputError` if that leaves a doubt.
std::vector<std::size_t> question_columns(const formats::TableReader& table, const TableFormat& format,
                                          const models::HeadInfo& trained);

}  // namespace levin::tasks
