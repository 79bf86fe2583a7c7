// onnx_outputs own NAME BATCH FOLDER [external]
// onnx_outputs tokens MODEL BATCH FOLDER tagging|question-answering
//
// Writes what Levin predicts for each example of BATCH as "N/OUTPUT" in FOLDER/expected, for test_onnx.py.
// The first form takes one of the models below, and exports it too. The second takes a head on each token.
// BATCH has "N/values/FIELD" and "N/tokens/FIELD".

#include <fmt/core.h>

#include <numeric>

#include "formats/safetensors.hpp"
#include "levin/layers.hpp"
#include "levin/onnx.hpp"
#include "models/family.hpp"
#include "tasks/spans/token_model.hpp"

namespace levin {
namespace {

using Tensors = std::vector<Tensor>;

struct Own {
  std::function<Tensors(Step&, const Batch&)> function;

  Tensors forward(Step& step, const Batch& batch) const { return function(step, batch); }
};

Own images(const Scope& root) {
  const Conv2d first(root / "first", 3, 8, {3, 2}, {.stride = {2, 1}, .padding = {2, 0}, .dilation = {1, 2}});
  const BatchNorm norm(root / "norm", 8);
  const ConvTranspose2d up(
      root / "up", 8, 4, 3,
      {.stride = {3, 1}, .padding = 1, .output_padding = {2, 1}, .dilation = {1, 2}, .groups = 2});
  const Linear hidden(root / "hidden", 8, 64);
  const Linear head(root / "head", 64, 5);
  return {[=](Step& step, const Batch& batch) -> Tensors {
    const Tensor x = max_pool2d(relu(norm(step, first(batch["image"]))), 3, {.stride = 2, .padding = 1});
    const Tensor logits = head(silu(hidden(mean(flatten(avg_pool2d(x, 2), 2), 2))));
    const ValuesAndIndices best = top_k(logits, 2);
    return {log_softmax(logits), up(x), best.values, best.indices, argmax(logits), logits > 0.0};
  }};
}

Own recurrent(const Scope& root) {
  const Embedding words(root / "words", 50, 6, Init::uniform(1));
  const LSTM lstm(root / "lstm", 6, 5, {.layers = 2, .bidirectional = true});
  const Linear start(root / "start", 4, 20);
  return {[=](Step& /*step*/, const Batch& batch) -> Tensors {
    const LSTMResult result =
        lstm(words(batch["ids"]), {.hidden = reshape(start(batch["extra"]), {-1, 4, 5})});
    return {result.output, result.state.hidden, result.state.cell};
  }};
}

Own along_tokens(const Scope& root) {
  const Embedding words(root / "words", 50, 6, Init::uniform(1));
  const Conv1d convolution(root / "convolution", 6, 4, 5, {.padding = 4, .dilation = 2});
  return {[=](Step& /*step*/, const Batch& batch) -> Tensors {
    const Tensor x = words(batch["ids"]);
    const Tensor y = transpose(convolution(transpose(x, {0, 2, 1})), {0, 2, 1});
    return {y,
            cumsum(x, 1),
            shift(x, 1, 3) - shift(x, 1, -2),
            batch.last_tokens(y),
            batch.first_tokens(y),
            x - batch.to_tokens(batch.mean_over_tokens(x)),
            batch.at_targets(x) * 2.0,
            take_along_rows(x, expand_dims(batch["ids"] & 3, 2)),
            cast(x * 9.0, DType::i32)};
  }};
}

Own attending(const Scope& root) {
  const Embedding words(root / "words", 50, 8, Init::uniform(2));
  const SelfAttention causal(root / "causal", 8, {.heads = 2, .causal = true});
  const CrossAttention cross(root / "cross", 8, {.heads = 2});
  const Tensor memory = root.parameter("memory", {3, 8}, Init::uniform(1));
  return {[=](Step& step, const Batch& batch) -> Tensors {
    const Tensor x = words(batch["ids"]);
    const Batch halves = batch.split(batch["starts"]);
    const Tensor within = attention(x, x, x,
                                    {.heads = 2,
                                     .segments = halves.segments(),
                                     .window = 2,
                                     .rotary_base = 100,
                                     .positions = halves.positions()});
    return {causal(step, x), within, halves.to_tokens(halves.mean_over_tokens(x)),
            cross(step, x, batch.zeros({3, 8}) + memory)};
  }};
}

std::vector<Example> read_batch(const std::string& file) {
  std::vector<Example> examples;
  for (const auto& [name, values] : formats::read_safetensors(file).tensors) {
    const std::size_t place = std::stoul(name);
    examples.resize(std::max(examples.size(), place + 1));
    Example& example = examples[place];
    const bool is_token = name.find("/tokens/") != std::string::npos;
    (is_token ? example.tokens : example.values)[name.substr(name.rfind('/') + 1)] = values;
    if (!is_token) continue;
    example.target_positions.resize(values.shape()[0]);
    std::iota(example.target_positions.begin(), example.target_positions.end(), 0);
  }
  return examples;
}

void run(const std::vector<std::string>& words) {
  const std::vector<Example> batch = read_batch(words.at(2));
  const std::filesystem::path folder = words.at(3);
  const auto write_predictions = [&](const Model& model) {
    NamedArrays expected;
    const auto predictions = Predictor(model, {.precision = precision_named("32")})(batch);
    for (std::size_t place = 0; place < batch.size(); ++place) {
      for (std::size_t output = 0; output < predictions[place].size(); ++output)
        expected[fmt::format("{}/{}", place, output)] = predictions[place][output].cast(DType::f32);
    }
    formats::write_safetensors(folder / "expected", {expected});
  };
  if (words[0] == "tokens") {
    const auto saved = models::SavedModel::load(words[1]);
    const models::TensorNames& names = family_of(saved.config).names;
    const std::string& head = words.at(4) == "tagging" ? names.token_classifier : names.span_classifier;
    const auto outputs = static_cast<int>(saved.weights.at(head + ".bias").size());
    return write_predictions(tasks::TokenModel::load(saved, head, outputs));
  }
  const std::map<std::string, Own (*)(const Scope&)> all{
      {"images", images}, {"recurrent", recurrent}, {"along_tokens", along_tokens}, {"attending", attending}};
  const Parameters parameters;
  const Model model = all.at(words[1])(parameters.root());
  write_predictions(model);
  export_onnx(model, batch.front(), folder / "model.onnx", {.external_data = words.back() == "external"});
}

}  // namespace
}  // namespace levin

int main(int count, char** words) { levin::run({words + 1, words + count}); }
