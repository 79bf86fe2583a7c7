#pragma once

#include <cstdint>
#include <string>

#include "levin/bert/config.hpp"
#include "levin/bert/examples.hpp"
#include "levin/plan.hpp"

#pragma GCC visibility push(default)

namespace levin::bert {

/// What decides the size of a pretraining step. The defaults are those of `pretrain`, but for the model's.
struct PretrainingStep {
  Config config;
  ExampleOptions examples;
  std::int64_t batch_size = 32;
  std::string optimizer = "adamw";
};

/// Plans the step for sequences of full length.
Plan plan_pretraining(const PretrainingStep& step, const PlanOptions& options = {});

}  // namespace levin::bert

#pragma GCC visibility pop
