#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "levin/report.hpp"

/// The pictures in a task's report: of its confusions, and of its calibration.
namespace levin::tasks {

/// Counts which class was given for which.
class ConfusionCounts {
 public:
  /// Two classes, of which the first is taken for the second at least as often as the other way.
  struct Pair {
    int first = 0, second = 0;
    std::int64_t forth = 0, back = 0;
  };

  explicit ConfusionCounts(std::vector<std::string> names) : names_(std::move(names)) {}

  void add(int truth, int given) { ++counts_[{truth, given}]; }

  /// The most confused come first.
  std::vector<Pair> pairs() const;

  /// The matrix of all classes, or of the most confused among many. `caption` says what is counted.
  ReportSection section(std::string caption) const;

 private:
  std::int64_t count(int truth, int given) const;
  std::vector<int> classes_to_show() const;

  std::vector<std::string> names_;
  std::map<std::pair<int, int>, std::int64_t> counts_;
};

/// Counts how often answers are right, by their score from 0 to 1.
class ScoreBins {
 public:
  void add(double score, bool is_right);

  /// A reliability diagram, with a verdict. `noun` is what has a score, such as "answer".
  ReportSection section(std::string_view noun, std::string_view nouns) const;

 private:
  struct Bin {
    std::int64_t count = 0;
    std::int64_t right = 0;
    double scores = 0;  // Their sum.

    void add(const Bin& other);
  };

  std::vector<Bin> groups() const;

  std::array<Bin, 10> bins_;
};

}  // namespace levin::tasks
