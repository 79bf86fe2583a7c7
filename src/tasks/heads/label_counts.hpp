#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "levin/tasks/tables.hpp"

namespace levin::tasks {

/// How often something was due, was predicted, and was both. A figure with nothing to divide by is 0.
struct Hits {
  double truths = 0;
  double predictions = 0;
  double hits = 0;

  void add(bool is_due, bool is_predicted);
  double precision() const { return predictions > 0 ? hits / predictions : 0; }
  double recall() const { return truths > 0 ? hits / truths : 0; }
  double f1() const { return hits > 0 ? 2 * hits / (truths + predictions) : 0; }
  ClassFigures figures(std::string name) const;

  Hits& operator+=(const Hits& other);
};

/// The warning on labels that are often due and never predicted, if there are any.
std::vector<std::string> warn_of_unpredicted(const std::vector<ClassFigures>& labels);

}  // namespace levin::tasks
