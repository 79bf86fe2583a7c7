#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include "support/errors.hpp"
#include "support/paths.hpp"
#include "tasks/embedding/pair_examples.hpp"
#include "tasks/multi_label/label_table.hpp"
#include "tasks/question_answering/question_file.hpp"
#include "tasks/tagging/tagged_file.hpp"

namespace levin::tasks {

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

inline std::string repeated(const std::string& text, int times) {
  std::string all;
  for (int i = 0; i < times; ++i) all += text;
  return all;
}

}  // namespace levin::tasks
