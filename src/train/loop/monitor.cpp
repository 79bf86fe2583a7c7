#include "train/loop/monitor.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <string>

#include "core/fail.hpp"

namespace levin::train {
namespace {

constexpr std::array kLowerIsBetter{"cer", "err", "error",      "errors", "loss", "mae", "mape",
                                    "mse", "nll", "perplexity", "ppl",    "rmse", "wer"};
constexpr std::array kHigherIsBetter{"acc",     "accuracy",  "auc", "auroc",  "bleu",  "correlation",
                                     "dice",    "f1",        "iou", "mcc",    "mrr",   "ndcg",
                                     "pearson", "precision", "r2",  "recall", "rouge", "spearman"};

}  // namespace

// The last word that tells counts, as in "val_dice_loss".
Goal goal_of(const Monitor& monitor) {
  Goal goal = monitor.goal;
  if (goal != Goal::by_name) return goal;
  std::string word;
  for (const unsigned char letter : monitor.metric + ' ') {
    if (std::isalnum(letter) != 0) {
      word += static_cast<char>(std::tolower(letter));
      continue;
    }
    if (std::count(kLowerIsBetter.begin(), kLowerIsBetter.end(), word) > 0) goal = Goal::minimize;
    if (std::count(kHigherIsBetter.begin(), kHigherIsBetter.end(), word) > 0) goal = Goal::maximize;
    word.clear();
  }
  if (goal != Goal::by_name) return goal;
  refuse(
      "the name \"{}\" does not tell whether more is better: give its Monitor Goal::minimize or "
      "Goal::maximize",
      monitor.metric);
}

double monitored_value(const Monitor& monitor, const MetricValues& metrics) {
  if (const auto found = metrics.find(monitor.metric); found != metrics.end()) return found->second;
  std::string names;
  for (const auto& [name, value] : metrics) names += (names.empty() ? "" : ", ") + name;
  refuse("there is no metric \"{}\" to monitor; validation gives {}", monitor.metric, names);
}

bool improves(const Monitor& monitor, double value, std::optional<double> best, double margin) {
  if (!std::isfinite(value)) return false;
  return !best || (goal_of(monitor) == Goal::minimize ? *best - value : value - *best) > margin;
}

}  // namespace levin::train
