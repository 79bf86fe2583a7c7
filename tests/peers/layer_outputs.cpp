// layer_outputs operations|resnet INPUT OUTPUT ACCELERATOR
//
// Computes with the public interface what test_layers.py asks for, from the tensors in INPUT.

#include <functional>
#include <iostream>

#include "formats/safetensors.hpp"
#include "levin/error.hpp"
#include "levin/layers.hpp"
#include "levin/losses.hpp"
#include "levin/run.hpp"

namespace {

using namespace levin;

// Leaves each parameter's gradient in its place.
struct KeepGradient {
  double learning_rate = 1;

  static std::vector<std::string> state() { return {}; }
  static std::string describe() { return "gradient"; }
  static void update(Update& update) { update.weight = update.gradient; }
};

// The tensors below one case's name. Floats are parameters.
struct Case {
  Scope scope;
  const NamedArrays& arrays;
  const Step& step;

  Tensor operator[](const std::string& name) const {
    const Array& array = arrays.at((scope / name).path());
    return array.dtype() == DType::f32 ? scope.parameter(name, array.shape(), Init::zeros())
                                       : constant(array);
  }
};

using In = const Case&;

Tensor whole_result(const LSTMResult& result) {
  return concatenate({flatten(result.output), flatten(result.state.hidden), flatten(result.state.cell)}, 1);
}

std::map<std::string, std::function<Tensor(In)>> operations() {
  return {
      {"conv2d", [](In in) { return Conv2d(in.scope / "layer", 3, 5, 3, {.padding = 1})(in["x"]); }},
      {"conv2d_strided",
       [](In in) {
         return Conv2d(in.scope / "layer", 4, 6, {3, 2},
                       {.stride = {2, 3}, .padding = {2, 0}, .dilation = {1, 2}, .groups = 2})(in["x"]);
       }},
      {"conv1d",
       [](In in) {
         return Conv1d(in.scope / "layer", 4, 2, 3, {.stride = 2, .padding = 1, .bias = false})(in["x"]);
       }},
      {"conv_transpose2d",
       [](In in) {
         return ConvTranspose2d(in.scope / "layer", 3, 5, 4, {.stride = 2, .padding = 1})(in["x"]);
       }},
      {"conv_transpose2d_grouped",
       [](In in) {
         return ConvTranspose2d(in.scope / "layer", 4, 6, {3, 2},
                                {.stride = {3, 1},
                                 .padding = {3, 0},
                                 .output_padding = {2, 1},
                                 .dilation = {1, 2},
                                 .groups = 2})(in["x"]);
       }},
      {"conv_transpose1d",
       [](In in) {
         return ConvTranspose1d(in.scope / "layer", 4, 2, 3,
                                {.stride = 2, .padding = 1, .output_padding = 1, .bias = false})(in["x"]);
       }},
      {"max_pool2d", [](In in) { return max_pool2d(in["x"], 3, {.stride = 2, .padding = 1}); }},
      {"max_pool2d_ties", [](In in) { return max_pool2d(in["x"], 2); }},
      {"rectified_pool", [](In in) { return max_pool2d(relu(conv2d(in["x"], in["weight"])), 2); }},
      {"avg_pool2d",
       [](In in) {
         return avg_pool2d(in["x"], {3, 2}, {.stride = 1, .padding = 1});
       }},
      {"max_pool1d", [](In in) { return max_pool1d(in["x"], 3); }},
      {"avg_pool1d", [](In in) { return avg_pool1d(in["x"], 2); }},
      {"batch_norm2d", [](In in) { return BatchNorm(in.scope / "layer", 3)(in.step, in["x"]); }},
      {"batch_norm1d",
       [](In in) {
         return BatchNorm(in.scope / "layer", 5, {.epsilon = 0.01, .momentum = 0.3})(in.step, in["x"]);
       }},
      {"lstm", [](In in) { return LSTM(in.scope / "layer", 3, 5)(in["x"]); }},
      {"lstm_stacked",
       [](In in) { return LSTM(in.scope / "layer", 3, 18, {.layers = 2, .bidirectional = true})(in["x"]); }},
      {"lstm_from_a_state",
       [](In in) {
         const LSTM lstm(in.scope / "layer", 3, 18, {.layers = 2, .bidirectional = true});
         return whole_result(lstm(in["x"], {in["hidden"], in["cell"]}));
       }},
      {"lstm_from_a_shared_state",
       [](In in) { return whole_result(LSTM(in.scope / "layer", 3, 5)(in["x"], {.cell = in["cell"]})); }},
      {"cross_attention",
       [](In in) {
         return CrossAttention(in.scope / "layer", 6, {.heads = 2})(in.step, in["x"], in["memory"]);
       }},
      {"cross_attention_masked",
       [](In in) {
         const CrossAttention attend(in.scope / "layer", 6, {.heads = 3, .memory_width = 4});
         return attend(in.step, in["x"], in["memory"], in["mask"]);
       }},
      {"pad", [](In in) { return pad(pad(in["x"], 0, 1, 0), -1, 2, 3, 0.5); }},
      {"shift", [](In in) { return shift(in["x"], 1, 2); }},
      {"top_k", [](In in) { return top_k(in["x"], 3).values * top_k(in["x"], 3).indices; }},
      {"cumsum", [](In in) { return cumsum(in["x"], 1); }},
      {"clamp", [](In in) { return clamp(in["x"], -0.5, 0.25); }},
      {"min", [](In in) { return min(flatten(in["x"]), 1); }},
      {"take_along_rows", [](In in) { return take_along_rows(in["x"], in["labels"]); }},
      {"one_hot", [](In in) { return one_hot(in["labels"], 7) * in["x"]; }},
      {"silu", [](In in) { return silu(in["x"]); }},
      {"softplus", [](In in) { return softplus(in["x"]); }},
      {"leaky_relu", [](In in) { return leaky_relu(in["x"], 0.2); }},
      {"mse_loss", [](In in) { return mse_loss(in["x"], in["y"]); }},
      {"l1_loss", [](In in) { return l1_loss(in["x"], in["y"]); }},
      {"huber_loss", [](In in) { return huber_loss(in["x"], in["y"], 0.7); }},
      {"binary_cross_entropy",
       [](In in) { return binary_cross_entropy_with_logits(in["x"], sigmoid(in["y"])); }},
      {"nll_loss", [](In in) { return nll_loss(in["x"], in["labels"]); }},
      {"smoothed_cross_entropy", [](In in) { return smoothed_cross_entropy(in["x"], in["labels"], 0.2); }},
      {"kl_div", [](In in) { return kl_div(in["x"], softmax(in["y"])); }},
      {"cosine_similarity", [](In in) { return cosine_similarity(in["x"], in["y"]); }},
  };
}

// The gradient by a case's "cotangent" is its result.
struct Operations {
  Scope root;
  const NamedArrays& arrays;

  Loss loss(Step& step, const Batch& /*batch*/) const {
    Tensor total = 0.0;
    for (const auto& [name, operation] : operations()) {
      const Case in{root / name, arrays, step};
      const Tensor result = operation(in);
      if (result.shape() != in["cotangent"].shape())
        throw Error(name + " gives " + to_string(result.shape()));
      total = total + sum(result * in["cotangent"]);
    }
    return {{{total, 1.0}}};
  }
};

NamedArrays run_operations(const NamedArrays& arrays, const RunOptions& run) {
  Parameters parameters;
  TrainingStep step(Operations{parameters.root(), arrays}, KeepGradient(), run);
  const std::vector<Example> batch{{.values = {{"unused", 0}}}};
  step.evaluate(batch);  // The first trace makes the parameters.
  parameters.set_all(arrays);
  step(batch);
  step.close();
  return parameters.get_all();
}

// ResNet-18, under the names that transformers gives it.

struct ConvNorm {
  ConvNorm(const Scope& scope, int inputs, int outputs, int kernel, int stride)
      : convolution(scope / "convolution", inputs, outputs, kernel,
                    {.stride = stride, .padding = kernel / 2, .bias = false}),
        norm(scope / "normalization", outputs) {}

  Tensor operator()(const Step& step, const Tensor& x) const { return norm(step, convolution(x)); }

  Conv2d convolution;
  BatchNorm norm;
};

struct Residual {
  Residual(const Scope& scope, int inputs, int outputs)
      : first(scope / "layer" / 0, inputs, outputs, 3, outputs / inputs),
        second(scope / "layer" / 1, outputs, outputs, 3, 1) {
    if (inputs != outputs) shortcut.emplace(scope / "shortcut", inputs, outputs, 1, 2);
  }

  Tensor operator()(const Step& step, const Tensor& x) const {
    const Tensor y = second(step, relu(first(step, x)));
    return relu(y + (shortcut ? (*shortcut)(step, x) : x));
  }

  ConvNorm first, second;
  std::optional<ConvNorm> shortcut;
};

struct ResNet {
  explicit ResNet(const Scope& root)
      : stem(root / "resnet.embedder.embedder", 3, 64, 7, 2), head(root / "classifier.1", 512, 1000) {
    for (int stage = 0; stage < 4; ++stage) {
      const Scope scope = root / "resnet.encoder.stages" / stage / "layers";
      blocks.emplace_back(scope / 0, 64 << std::max(stage - 1, 0), 64 << stage);
      blocks.emplace_back(scope / 1, 64 << stage, 64 << stage);
    }
  }

  Tensor forward(Step& step, const Batch& batch) const {
    Tensor x = max_pool2d(relu(stem(step, batch["image"])), 3, {.stride = 2, .padding = 1});
    for (const Residual& block : blocks) x = block(step, x);
    return head(mean(mean(x, 3), 2));
  }

  Loss loss(Step& step, const Batch& batch) const {
    return mean(cross_entropy(forward(step, batch), batch["label"]));
  }

  ConvNorm stem;
  std::vector<Residual> blocks;
  Linear head;
};

// Gives "logits/N" for each "image/N", and the parameters after one step on those images.
NamedArrays run_resnet(const std::filesystem::path& file, const RunOptions& run) {
  Parameters parameters;
  const ResNet model(parameters.root());
  if (!parameters.load(file).newly_made.empty()) throw Error("some weights were not loaded");
  std::vector<Example> batch;
  for (const auto& [name, image] : formats::read_safetensors(file).tensors) {
    if (name.starts_with("image/"))
      batch.push_back({.values = {{"image", image}, {"label", static_cast<int>(batch.size())}}});
  }
  const std::vector<Prediction> logits = Predictor(model, run)(batch);
  TrainingStep(model, SGD{.learning_rate = 0.01}, run)(batch);
  NamedArrays results = parameters.get_all();
  for (std::size_t i = 0; i < logits.size(); ++i) results["logits/" + std::to_string(i)] = logits[i][0];
  return results;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 5) throw InputError("usage: layer_outputs operations|resnet INPUT OUTPUT ACCELERATOR");
  const RunOptions run{{.kind = parse_accelerator_kind(argv[4]), .devices = 1}, precision_named("32")};
  formats::write_safetensors(
      argv[3],
      {argv[1] == std::string("resnet") ? run_resnet(argv[2], run)
                                        : run_operations(formats::read_safetensors(argv[2]).tensors, run)});
} catch (const Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
