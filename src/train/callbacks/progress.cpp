#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <ostream>
#include <utility>

#include "core/number_text.hpp"
#include "core/progress_bar.hpp"
#include "levin/callbacks.hpp"

namespace levin {
namespace train {
namespace {

using Clock = std::chrono::steady_clock;

constexpr auto kEvaluationLineInterval = std::chrono::seconds(30);

std::string list_metrics(const MetricValues& metrics) {
  std::string text;
  for (const auto& [name, value] : metrics) text += fmt::format("  {} {}", name, format_figure(value));
  return text;
}

std::string describe_speed(const Speed& speed) {
  if (speed.step_seconds <= 0) return "";
  return speed.tokens_per_second > 0
             ? fmt::format("  {} tokens/s", format_figure(speed.tokens_per_second))
             : fmt::format("  {} examples/s", format_figure(speed.examples_per_second));
}

std::string describe_step(const RunState& state) {
  std::string text = fmt::format("step {}", state.step);
  if (state.total_steps > 0) text += fmt::format("/{}", state.total_steps);
  if (const auto loss = state.metrics.find("loss"); loss != state.metrics.end())
    text += list_metrics({*loss});
  text += describe_speed(state.speed);
  const double seconds_left = static_cast<double>(state.total_steps - state.step) * state.speed.step_seconds;
  return seconds_left > 0 ? fmt::format("{}  {} left", text, format_duration(seconds_left)) : text;
}

std::string describe_end(const RunState& state, const Result& result) {
  const bool resumable = !state.output.empty();
  switch (result.status) {
    case Status::finished: return fmt::format("finished at step {}", result.step);
    case Status::early_stopped: return fmt::format("stopped early at step {}", result.step);
    case Status::interrupted:
    case Status::time_limit: break;
  }
  return fmt::format("{} at step {}{}", result.status == Status::interrupted ? "interrupted" : "out of time",
                     result.step,
                     resumable ? "; a checkpoint is saved, and the same command goes on from it" : "");
}

class ProgressPrinter : public Callback {
 public:
  ProgressPrinter(std::ostream& stream, bool draws_bar)
      : stream_(stream), bar_(stream), draws_bar_(draws_bar) {}

  bool runs_on_every_worker() const override { return false; }
  bool allows_late_logs() const override { return true; }

  void setup(Run& run) override {
    const std::string& description = run.state().info.description;
    if (std::exchange(described_, description) != description) print(description);
    evaluation_started_ = Clock::now();
  }

  void teardown() override { bar_.clear(); }
  void on_validation_start(Run& /*run*/) override { evaluation_started_ = Clock::now(); }
  void on_message(const std::string& message) override { print(message); }
  void on_warning(const std::string& warning) override { print("warning: " + warning); }

  void on_step_end(Run& run) override {
    const RunState& state = run.state();
    if (draws_bar_ && is_time(kRedrawInterval)) draw_bar(state.step, state.total_steps, describe_step(state));
  }

  void on_log(Run& run, const MetricValues& row) override {
    if (!draws_bar_) print(describe_step(run.state()));
    MetricValues validation = row;
    std::erase_if(validation, [](const auto& metric) { return !metric.first.starts_with("val_"); });
    if (!validation.empty())
      print(fmt::format("validation at step {}:{}", run.state().step, list_metrics(validation)));
  }

  void on_evaluation_batch(Run& run) override {
    const RunState& state = run.state();
    if (!is_time(draws_bar_ ? kRedrawInterval : kEvaluationLineInterval)) return;
    const double seconds_left = std::chrono::duration<double>(Clock::now() - evaluation_started_).count() *
                                static_cast<double>(state.total_examples - state.examples_done) /
                                static_cast<double>(state.examples_done);
    const std::string text =
        fmt::format("{} {}/{}  {} left", state.stage == Stage::predict ? "predicting" : "evaluating",
                    state.examples_done, state.total_examples, format_duration(seconds_left));
    draws_bar_ ? draw_bar(state.examples_done, state.total_examples, text) : print(text);
  }

  void on_end(Run& run, const Result& result) override {
    if (run.state().stage == Stage::fit) print(describe_end(run.state(), result));
  }

 private:
  bool is_time(Clock::duration interval) const { return Clock::now() - last_output_ >= interval; }

  void print(const std::string& line) {
    bar_.clear();
    stream_ << line + '\n' << std::flush;
    if (!draws_bar_) last_output_ = Clock::now();
  }

  void draw_bar(std::int64_t done, std::int64_t total, const std::string& text) {
    bar_.draw(
        total > 0 ? std::optional(static_cast<double>(done) / static_cast<double>(total)) : std::nullopt,
        text);
    last_output_ = Clock::now();
  }

  std::ostream& stream_;
  ProgressBar bar_;
  bool draws_bar_;
  std::string described_;
  Clock::time_point evaluation_started_;
  Clock::time_point last_output_;
};

}  // namespace
}  // namespace train

std::shared_ptr<Callback> show_progress(std::ostream& stream, ProgressStyle style) {
  return std::make_shared<train::ProgressPrinter>(
      stream, style == ProgressStyle::automatic ? is_terminal(stream) : style == ProgressStyle::bar);
}

}  // namespace levin
