#include <algorithm>

#include "core/fail.hpp"
#include "nn/combined_optimizer.hpp"
#include "nn/parameter.hpp"

namespace levin {

// An optimizer's rule that hands each parameter to the part that it belongs to.
struct CombinedOptimizer {
  std::shared_ptr<const std::vector<OptimizerPart>> parts;
  double learning_rate = 0;

  static std::vector<std::string> state() { return {}; }

  std::vector<std::string> state_for(const Update& update) const {
    return nn::part_for(*parts, update.name).optimizer.state_for(update);
  }

  void update(Update& update) const {
    const Optimizer& own = nn::part_for(*parts, update.name).optimizer;
    if (own.learning_rate() != learning_rate)
      update.learning_rate = update.learning_rate * (own.learning_rate() / learning_rate);
    own.update(update);
  }

  std::string describe() const {
    std::string text;
    for (const auto& [pattern, optimizer, loss] : *parts)
      text += fmt::format("{}{} on {} for {}", text.empty() ? "" : "; ", optimizer.describe(), pattern, loss);
    return text;
  }

  Optimizer as_optimizer() const {
    Optimizer optimizer(*this);
    optimizer.parts_ = parts;
    return optimizer;
  }
};

Optimizer combine_optimizers(std::vector<OptimizerPart> parts) {
  if (parts.empty()) refuse("combine_optimizers needs at least one optimizer");
  double highest = 0;
  for (const auto& [pattern, optimizer, loss] : parts) {
    if (optimizer.parts() != nullptr)
      refuse("the optimizer of \"{}\" is itself a combination: give all parts in one list", pattern);
    if (!(optimizer.learning_rate() >= 0))
      refuse("the learning rate of \"{}\" is {}, but must be 0 or more", pattern, optimizer.learning_rate());
    highest = std::max(highest, optimizer.learning_rate());
  }
  return CombinedOptimizer{std::make_shared<std::vector<OptimizerPart>>(std::move(parts)), highest}
      .as_optimizer();
}

const OptimizerPart& nn::part_for(const std::vector<OptimizerPart>& parts, const std::string& path) {
  const auto part =
      std::ranges::find_if(parts, [&](const OptimizerPart& own) { return matches(own.pattern, path); });
  if (part == parts.end())
    refuse("no optimizer's pattern matches the parameter {}: add one, or freeze it", path);
  return *part;
}

std::vector<std::string> nn::losses_of(const Optimizer& optimizer) {
  if (optimizer.parts() == nullptr) return {"loss"};
  std::vector<std::string> losses;
  for (const OptimizerPart& part : *optimizer.parts()) {
    if (std::ranges::count(losses, part.loss) == 0) losses.push_back(part.loss);
  }
  return losses;
}

}  // namespace levin
