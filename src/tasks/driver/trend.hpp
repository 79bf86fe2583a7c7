#pragma once

#include <string>
#include <vector>

#include "levin/callback.hpp"

namespace levin::tasks {

/// Keeps the loss of each validation, over resumes too.
class Trend final : public Callback {
 public:
  /// Whether the loss fell clearly in the last quarter of the validations, when the rate is usually low.
  bool was_improving() const;

  /// How far the last loss is above the lowest.
  double rise() const;

  bool allows_late_logs() const override { return true; }
  void on_validation_end(Run& run, const MetricValues& metrics) override;
  std::string state_name() const override { return "validation losses"; }
  std::string save_state() const override;
  void load_state(const std::string& state) override;

 private:
  std::vector<double> losses_;
};

}  // namespace levin::tasks
