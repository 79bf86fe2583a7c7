#include "models/blocks.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "core/fail.hpp"

namespace levin::models {
namespace {

using Named = std::pair<const char*, Activation>;

constexpr auto kActivations = std::to_array<Named>({{"gelu", Activation::gelu},
                                                    {"gelu_new", Activation::gelu_tanh},
                                                    {"gelu_pytorch_tanh", Activation::gelu_tanh},
                                                    {"relu", Activation::relu},
                                                    {"silu", Activation::silu},
                                                    {"swish", Activation::silu}});

}  // namespace

Tensor activate(Activation activation, const Tensor& x) {
  switch (activation) {
    case Activation::gelu: return gelu(x);
    case Activation::gelu_tanh:
      return x * 0.5 * (tanh((x + square(x) * x * 0.044715) * std::sqrt(2 / std::numbers::pi)) + 1.0);
    case Activation::relu: return relu(x);
    case Activation::silu: return x * sigmoid(x);
  }
  refuse("there is no activation {}", static_cast<int>(activation));
}

AttentionOptions with_dropout(AttentionOptions options, const Step& step, const Scope& site, double rate) {
  if (step.training() && rate != 0) {
    options.dropout = rate;
    options.seed = step.seed(site);
  }
  return options;
}

Activation read_activation(const formats::JsonObject& file, const std::string& key) {
  const auto name = file.get<std::string>(key, "gelu");
  for (const auto& [known, activation] : kActivations) {
    if (name == known) return activation;
  }
  refuse("{} has the {} '{}', and Levin has only gelu, gelu_new, relu and silu", file.source(), key, name);
}

const char* name_of(Activation activation) {
  return std::ranges::find(kActivations, activation, &Named::second)->first;
}

void expect_setting(const formats::JsonObject& file, const std::string& key, const std::string& supported) {
  const auto value = file.get<std::string>(key, supported);
  if (value != supported)
    refuse("{} has the {} '{}', and Levin runs only models with '{}'", file.source(), key, value, supported);
}

void read_head_dropout(const formats::JsonObject& file, const std::string& key, std::optional<double> usual,
                       Config& config) {
  if (file.has(key) && file.get<double>(key) != usual) config.classifier_dropout = file.get<double>(key);
}

std::string with_encoder(std::string name, std::string_view encoder,
                         std::initializer_list<std::string_view> parts) {
  const auto starts = [&](std::string_view part) { return name.starts_with(part); };
  if (std::ranges::any_of(parts, starts)) name.insert(0, ".").insert(0, encoder);
  return name;
}

Tensor normalized(const Tensor& x, const Config& config) {
  return layer_norm(x, full({config.width}, 1), full({config.width}, 0), config.layer_norm_epsilon);
}

Array scaled_identity(std::int64_t width, float scale) {
  Array matrix(DType::f32, {width, width});
  const std::span values = matrix.mutable_values<float>();
  for (std::int64_t i = 0; i < width; ++i) values[i * width + i] = scale;
  return matrix;
}

Array filled(std::int64_t width, float value) { return std::vector<float>(width, value); }

}  // namespace levin::models
