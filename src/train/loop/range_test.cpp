#include "train/loop/range_test.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <vector>

#include "core/fail.hpp"
#include "core/machine.hpp"
#include "core/memory.hpp"

namespace levin::train {
namespace {

// From 1e-6 to 10.
constexpr int kStepsToTenfold = 10;
constexpr int kSteps = 7 * kStepsToTenfold + 1;

// Losses are judged by their means over so many steps.
constexpr int kWindow = 5;

double rate_at(std::int64_t step) { return std::pow(10.0, -6 + static_cast<double>(step) / kStepsToTenfold); }

double mean_from(std::span<const double> losses, std::int64_t first) {
  const std::span own = losses.subspan(first, kWindow);
  return std::accumulate(own.begin(), own.end(), 0.0) / kWindow;
}

// The standard error of such a mean, from the steps whose rates were too low to change anything.
double noise_of(std::span<const double> losses) {
  const std::span early = losses.first(std::min<std::size_t>(losses.size(), 2 * kStepsToTenfold));
  double squares = 0;
  for (std::size_t i = 1; i < early.size(); ++i) squares += std::pow(early[i] - early[i - 1], 2) / 2;
  return std::sqrt(squares / static_cast<double>(early.size() - 1) / kWindow);
}

// The start of the last window whose loss is as good as the best, for all that noise lets one tell.
std::int64_t last_good_window(std::span<const double> losses) {
  std::vector<double> means(losses.size() - kWindow + 1);
  for (std::int64_t first = 0; first < std::ssize(means); ++first) means[first] = mean_from(losses, first);
  // The best of so many is itself about two standard errors too good.
  const double limit = std::ranges::min(means) + 5 * noise_of(losses);
  return means.rend() -
         std::find_if(means.rbegin(), means.rend(), [&](double mean) { return mean <= limit; }) - 1;
}

// It is well above where it began, or has been worse than its best over more than a tenfold rise of the rate.
bool has_diverged(std::span<const double> losses) {
  if (std::ssize(losses) < 2 * kStepsToTenfold) return false;
  const std::int64_t last = std::ssize(losses) - kWindow;
  const double start = mean_from(losses, 0);
  return mean_from(losses, last) > start + std::abs(start) + 6 * noise_of(losses) ||
         last - last_good_window(losses) > kStepsToTenfold;
}

}  // namespace

std::optional<double> run_range_test(TrainerRun& run, TrainingData& data) {
  CompiledModel& model = run.compiled_model();
  if (available_memory() < model.state_bytes())
    refuse("`find_rate` needs {} of memory for a copy of the state: give a rate instead",
           format_bytes(model.state_bytes()));
  NamedArrays before = model.export_state();
  std::vector<double> losses;
  bool is_interrupted = false;
  for (Feed upcoming = data.trial_feed(kSteps); std::ssize(losses) < kSteps && !has_diverged(losses);) {
    const PreparedBatch batch = upcoming.next();
    is_interrupted = run.stop_request() == Status::interrupted || !run.await_compile(Purpose::train, batch);
    if (is_interrupted) break;
    const double loss =
        model.train(batch, std::ssize(losses) + 1, rate_at(std::ssize(losses))).fetch().metrics.at("loss");
    if (!std::isfinite(loss)) break;
    losses.push_back(loss);
  }
  model.import_state(std::move(before));
  model.forget_skipped_steps();
  if (is_interrupted) return std::nullopt;
  if (std::ssize(losses) < kWindow)
    fail("no rate can be found, since the loss is not finite at the lowest ones");
  // A rate that a few steps survive is too high for a whole run.
  const double rate = rate_at(last_good_window(losses) + kWindow - 1 - kStepsToTenfold);
  return std::stod(fmt::format("{:.2g}", rate));
}

}  // namespace levin::train
