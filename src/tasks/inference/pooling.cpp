#include "tasks/inference/pooling.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/fail.hpp"
#include "tasks/tables/labels.hpp"

namespace levin::tasks {
namespace {

using models::SentenceModules;
using Pool = SentenceModules::Pool;
using Similarity = SentenceModules::Similarity;

// One element of the states, over the tokens [first, length).
double pooled(Pool kind, const float* column, std::int64_t stride, std::int64_t first, std::int64_t length) {
  if (kind == Pool::cls) return column[first * stride];
  if (kind == Pool::last) return column[(length - 1) * stride];
  double largest = column[first * stride];
  double total = 0;
  double weights = 0;
  for (std::int64_t token = first; token < length; ++token) {
    const double weight = kind == Pool::weighted_mean ? static_cast<double>(token + 1) : 1;
    largest = std::max<double>(largest, column[token * stride]);
    total += weight * column[token * stride];
    weights += weight;
  }
  if (kind == Pool::max) return largest;
  return total / (kind == Pool::mean_sqrt_length ? std::sqrt(weights) : weights);
}

double dot(std::span<const float> first, std::span<const float> second) {
  return std::inner_product(first.begin(), first.end(), second.begin(), 0.0);
}

// Never 0, so that it can divide.
double length_of(std::span<const float> values) { return std::max(std::sqrt(dot(values, values)), 1e-12); }

double row_by(const Array& matrix, std::size_t row, const std::vector<float>& x) {
  return dot(x, matrix.values<float>().subspan(row * x.size()));
}

std::vector<float> dense(const SentenceModules::Stage& layer, const std::vector<float>& x) {
  std::vector<float> y(layer.weight.shape()[0]);
  for (std::size_t i = 0; i < y.size(); ++i) {
    const double bias = layer.bias.size() > 0 ? layer.bias.values<float>()[i] : 0;
    double value = layer.activation(row_by(layer.weight, i, x) + bias);
    if (layer.adds_input) value += x.size() == y.size() ? x[i] : row_by(layer.input_weight, i, x);
    y[i] = static_cast<float>(value);
  }
  return y;
}

}  // namespace

std::int64_t vector_width(const SentenceModules& modules, std::int64_t state_width) {
  std::int64_t width = state_width * std::ssize(modules.pools);
  for (const SentenceModules::Stage& stage : modules.stages) {
    if (stage.activation == nullptr) continue;
    const Shape& shape = stage.weight.shape();
    if (shape[1] != width)
      refuse("a dense layer of the model takes {} values, but is given {}", shape[1], width);
    width = shape[0];
  }
  return modules.kept_width > 0 ? std::min<std::int64_t>(width, modules.kept_width) : width;
}

std::int64_t unpooled_tokens(const SentenceModules& modules, const std::string& prompt,
                             const Tokenizer& tokenizer) {
  if (modules.pools_prompt || prompt.empty()) return 0;
  const std::vector<std::int32_t> ids = tokenizer.model_input(tokenizer.encode(prompt)).ids;
  return std::ssize(ids) - (!ids.empty() && tokenizer.special().contains(ids.back()) ? 1 : 0);
}

std::vector<float> pool(const SentenceModules& modules, std::span<const float> states, std::int64_t width,
                        std::int64_t skipped) {
  const std::int64_t length = std::ssize(states) / width;
  std::vector<float> values;
  for (const Pool kind : modules.pools) {
    for (std::int64_t i = 0; i < width; ++i)
      values.push_back(
          static_cast<float>(pooled(kind, &states[i], width, std::min(skipped, length - 1), length)));
  }
  return values;
}

void transform(const SentenceModules& modules, std::vector<float>& values) {
  for (const SentenceModules::Stage& stage : modules.stages) {
    if (stage.activation == nullptr) {
      normalize(values);
    } else {
      values = dense(stage, values);
    }
  }
}

void normalize(std::vector<float>& values) {
  const double length = length_of(values);
  for (float& value : values) value = static_cast<float>(value / length);
}

double similarity(Similarity function, std::span<const float> first, std::span<const float> second) {
  if (function == Similarity::dot) return dot(first, second);
  if (function == Similarity::cosine) return dot(first, second) / (length_of(first) * length_of(second));
  double total = 0;
  for (std::size_t i = 0; i < first.size(); ++i) {
    const double gap = std::abs(first[i] - second[i]);
    total += function == Similarity::euclidean ? gap * gap : gap;
  }
  return function == Similarity::euclidean ? -std::sqrt(total) : -total;
}

std::optional<std::string> chosen_prompt(const std::optional<std::string>& text,
                                         const std::optional<std::string>& name,
                                         const SentenceModules& modules) {
  if (!name) return text;
  if (text) refuse("give a prompt or its name, not both");
  if (modules.prompts.contains(*name)) return modules.prompts.at(*name);
  std::vector<std::string> names;
  names.reserve(modules.prompts.size());
  for (const auto& [known, prompt] : modules.prompts) names.push_back(known);
  refuse("the model has no prompt of that name; it has {}", names.empty() ? "none" : quoted_list(names));
}

}  // namespace levin::tasks
