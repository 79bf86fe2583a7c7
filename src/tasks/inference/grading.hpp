#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "levin/json.hpp"
#include "tasks/heads/label_counts.hpp"
#include "tasks/inference/seen_rows.hpp"
#include "tasks/tables/reading.hpp"

/// How a model did on each row of a file, from which two models are compared.
namespace levin::tasks {

struct Grade {
  JsonValue label;
  JsonValue answer;
  std::string
      key;  ///< Of the answer. It is the same for two models that only spell their labels differently.

  /// The metric is the F1 of these counts' sum. So a row with a score of its own has `Hits{1, 1, score}`. It
  /// is not set for an amount, whose `label` and `answer` are numbers.
  std::optional<Hits> hits;
};

struct GradedRow {
  std::int64_t row = 0;
  std::int64_t line = 0;
  Text text;
  std::optional<Grade> grade;  ///< Not for a row that has been seen.
};

/// One model's pass over one file, which its job carries out by `run`.
struct Grading {
  Source source;  ///< It has the labels of both models, and this one's first.
  const SeenRows& seen;
  const CallOptions& call;

  std::string metric;
  std::vector<GradedRow> rows;
  Reading reading;

  /// `read` is the task's reader. `grade` gives a `Grade` for each of the rows that it is given.
  template <class Read, class GradeRows>
  void run(std::string main_metric, const Read& read, const GradeRows& grade) {
    metric = std::move(main_metric);
    auto all = read(source, reading);
    decltype(all) unseen;
    std::vector<std::size_t> places;
    for (std::size_t i = 0; i < all.size(); ++i) {
      rows.push_back({reading.number_of(i), all[i].line, input_of(all[i])});
      if (seen.contains(rows.back().text)) continue;
      places.push_back(i);
      unseen.push_back(std::move(all[i]));
    }
    std::vector<Grade> grades = grade(unseen);
    for (std::size_t i = 0; i < places.size(); ++i) rows[places[i]].grade = std::move(grades[i]);
  }
};

}  // namespace levin::tasks
