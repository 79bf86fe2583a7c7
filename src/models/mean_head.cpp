#include "models/mean_head.hpp"

#include <algorithm>
#include <numeric>

#include "models/family.hpp"
#include "models/heads.hpp"

namespace levin::models {
namespace {

// Makes the head that read x give the same for x / factor + shift.
void adapt_classifier(SavedModel& model, float factor, float shift) {
  std::span weights = classifier_weight(model).mutable_values<float>();
  for (float& weight : weights) weight *= factor;
  const std::span biases = classifier_bias(model).mutable_values<float>();
  for (std::size_t output = 0; output < biases.size(); ++output) {
    const std::size_t width = weights.size() / biases.size();
    const std::span row = weights.subspan(output * width, width);
    biases[output] =
        static_cast<float>(biases[output] - shift * std::accumulate(row.begin(), row.end(), 0.0));
  }
}

bool remove_if_on(SavedModel& model, const Config& encoder) {
  const MeanHead head = family_of(encoder).mean_head(encoder);
  const auto is_in_model = [&](const NamedArrays::value_type& tensor) {
    const auto found = model.weights.find(tensor.first);
    return found != model.weights.end() && found->second == tensor.second;
  };
  if (head.config != model.config || !std::ranges::all_of(head.weights, is_in_model)) return false;
  for (const auto& [name, values] : head.weights) model.weights.erase(name);
  model.config = encoder;
  adapt_classifier(model, 1 / head.factor, -head.shift * head.factor);
  return true;
}

}  // namespace

void add_mean_head(SavedModel& model) {
  const MeanHead head = family_of(model.config).mean_head(model.config);
  for (const auto& [name, values] : head.weights) model.weights[name] = values;
  model.config = head.config;
  adapt_classifier(model, head.factor, head.shift);
}

bool remove_mean_head(SavedModel& model) {
  if (family_of(model.config).mean_head == nullptr || !has_sequence_head(model)) return false;
  Config shallower = model.config;
  --shallower.layers;
  return (shallower.layers > 0 && remove_if_on(model, shallower)) ||
         remove_if_on(model, Config(model.config));
}

}  // namespace levin::models
