// A precision and a callback of one's own. The precision holds XLA_USE_BF16 for exactly one run, as a library
// that reads only the environment would need, and the callback watches that and stops at a good enough loss.

#include <cstdlib>
#include <iostream>
#include <levin/levin.hpp>
#include <optional>

namespace {

class XlaBf16 : public levin::Precision {
 public:
  XlaBf16() : Precision("xla-bf16", {.products = levin::DType::bf16, .storage = levin::DType::bf16}) {}

  void setup() override { variable_.emplace("XLA_USE_BF16", "1"); }
  void teardown() override { variable_.reset(); }

 private:
  std::optional<levin::ScopedEnvironment> variable_;
};

void show_variable(std::string_view when) {
  const char* value = std::getenv("XLA_USE_BF16");
  std::cout << when << ": XLA_USE_BF16 is " << (value != nullptr ? value : "not set") << '\n';
}

class StopWhenGood : public levin::Callback {
 public:
  explicit StopWhenGood(double target) : target_(target) {}

  void on_log(levin::Run& run, const levin::MetricValues& row) override {
    show_variable("step " + std::to_string(run.state().step));
    if (row.at("loss") < target_) run.request_stop(levin::Status::early_stopped);
  }

 private:
  double target_;
};

struct Regression {
  levin::Linear line;

  levin::Loss loss(levin::Step& /*step*/, const levin::Batch& batch) const {
    return mean(square(line(batch["x"]) - batch["y"]));
  }
};

levin::ExampleList points_on_a_line() {
  std::vector<levin::Example> points;
  for (int i = -16; i < 16; ++i) {
    const float x = static_cast<float>(i) / 16;
    points.push_back({.values = {{"x", std::vector{x}}, {"y", std::vector{3 * x + 1}}}});
  }
  return levin::ExampleList(std::move(points));
}

}  // namespace

int main() {
  levin::Parameters parameters;
  const Regression model{{parameters.root(), 1, 1}};
  const levin::Trainer trainer({
      .max_steps = 1000,
      .precision = std::make_shared<XlaBf16>(),
      .callbacks = {std::make_shared<StopWhenGood>(0.001)},
  });

  show_variable("before");
  const levin::Result result = trainer.fit(model, levin::SGD{.learning_rate = 0.2}, points_on_a_line());
  show_variable("after");
  std::cout << to_string(result.status) << " in " << result.info.precision << ", with the slope "
            << parameters.get("weight").item() << '\n';
}
