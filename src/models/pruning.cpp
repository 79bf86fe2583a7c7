#include "models/pruning.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "models/family.hpp"
#include "models/heads.hpp"

namespace levin::models {
namespace {

/// The name of a tensor in a layer, around the layer's number.
struct LayerTensor {
  std::string before;
  int layer = 0;
  std::string after;

  static std::optional<LayerTensor> of(const std::string& name, const std::string& scope) {
    const std::size_t start =
        is_below(name, scope) ? name.find_first_of("0123456789", scope.size()) : name.npos;
    if (start == name.npos) return std::nullopt;
    return LayerTensor{name.substr(0, start), std::stoi(name.substr(start)),
                       name.substr(name.find('.', start))};
  }

  std::string name_in(int index) const { return before + std::to_string(index) + after; }
};

/// A tensor that has a row or a column for each unit. A gated layer has two runs of them.
struct UnitTensor {
  Array* values;
  bool by_column;

  std::int64_t unit_of(std::int64_t index, std::int64_t units) const {
    return (by_column || values->shape().size() == 1 ? index : index / values->shape()[1]) % units;
  }
};

void keep_largest_units(std::span<const UnitTensor> tensors, std::int64_t units, std::int64_t kept) {
  std::vector<double> sizes(units, 1);
  for (const UnitTensor& tensor : tensors) {
    if (tensor.values->shape().size() == 1) continue;
    std::vector<double> squares(units);
    for (std::int64_t index = 0; const float value : tensor.values->values<float>())
      squares[tensor.unit_of(index++, units)] += value * value;
    std::ranges::transform(sizes, squares, sizes.begin(), std::multiplies());
  }
  std::vector<std::int64_t> order(units);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](std::int64_t unit) { return sizes[unit]; });
  std::vector<bool> stays(units);
  for (const std::int64_t unit : std::span(order).first(kept)) stays[unit] = true;

  for (const UnitTensor& tensor : tensors) {
    std::vector<float> values;
    for (std::int64_t index = 0; const float value : tensor.values->values<float>()) {
      if (stays[tensor.unit_of(index++, units)]) values.push_back(value);
    }
    Shape shape = tensor.values->shape();
    std::int64_t& size = tensor.by_column ? shape.back() : shape.front();
    size = size / units * kept;
    *tensor.values = Array(values, shape);
  }
}

}  // namespace

SavedModel pruned(const SavedModel& model, int layers, int inner_width) {
  const std::string& scope = family_of(model.config).names.layers;
  // The first layer stays the first, as in some families it differs from the others.
  const auto source_of = [&](int layer) { return layer * model.config.layers / layers; };
  SavedModel small{model.config, model.tokenizer, model.head, model.weights, model.other_settings};
  small.config.layers = layers;
  small.config.inner_width = inner_width;
  small.config.modern.local_layers = 0;
  for (int layer = 0; model.config.modern.local_layers != 0 && layer < layers; ++layer)
    small.config.modern.local_layers |= (model.config.modern.local_layers >> source_of(layer) & 1U) << layer;
  std::erase_if(small.weights, [&](const auto& tensor) { return LayerTensor::of(tensor.first, scope); });

  const Parameters wanted;
  const Encoder encoder(encoder_scope(wanted.root(), small.config), small.config);
  std::vector<std::vector<UnitTensor>> too_wide(layers);
  for (const std::string& name : wanted.names()) {
    const std::optional<LayerTensor> tensor = LayerTensor::of(name, scope);
    if (!tensor) continue;
    Array& values = small.weights[name] = model.weights.at(tensor->name_in(source_of(tensor->layer)));
    if (const Shape shape = wanted.shape(name); shape != values.shape())
      too_wide[tensor->layer].push_back({&values, shape.front() == values.shape().front()});
  }
  for (const std::vector<UnitTensor>& tensors : too_wide)
    keep_largest_units(tensors, model.config.inner_width, inner_width);
  return small;
}

}  // namespace levin::models
