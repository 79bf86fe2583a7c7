// ModernBERT (Warner and others, 2024): a layer norm before each half of a layer, rotary positions, a gated
// feed-forward part, and a sliding window in most layers.

#include <algorithm>
#include <array>
#include <cmath>
#include <nlohmann/json.hpp>

#include "core/fail.hpp"
#include "models/blocks.hpp"

namespace levin::models {
namespace {

using formats::Json;
using formats::JsonObject;

// The config, which transformers 4 and 5 spell differently. Both spellings are read and written.

constexpr const char* kGlobal = "full_attention";
constexpr const char* kLocal = "sliding_attention";
constexpr int kMostLayers = 64;

bool is_local(const Config& config, int layer) {
  return layer < kMostLayers && (config.modern.local_layers >> layer & 1U) != 0;
}

std::uint64_t local_but_every(int period, int layers) {
  std::uint64_t local = 0;
  for (int layer = 0; layer < std::min(layers, kMostLayers); ++layer)
    local |= std::uint64_t{layer % period != 0 ? 1U : 0U} << layer;
  return local;
}

std::uint64_t read_local_layers(const JsonObject& file, int layers) {
  if (layers > kMostLayers) refuse("{}: a ModernBERT can have at most {} layers", file.source(), kMostLayers);
  if (!file.has("layer_types")) {
    const int period = file.get("global_attn_every_n_layers", 3);
    if (period < 1) refuse("{}: global_attn_every_n_layers must be at least 1", file.source());
    return local_but_every(period, layers);
  }
  const auto types = file.get<std::vector<std::string>>("layer_types");
  if (std::ssize(types) != layers) refuse("{}: layer_types must list each layer", file.source());
  std::uint64_t local = 0;
  for (int layer = 0; layer < layers; ++layer) {
    if (types[layer] != kLocal && types[layer] != kGlobal)
      refuse("{}: Levin does not have the layer type '{}'", file.source(), types[layer]);
    local |= std::uint64_t{types[layer] == kLocal ? 1U : 0U} << layer;
  }
  return local;
}

double read_rotary_base(const JsonObject& file, const char* layer_type, double older) {
  if (file.has("rope_scaling")) refuse("{}: Levin does not have rope_scaling", file.source());
  if (!file.has("rope_parameters") || !file.get<JsonObject>("rope_parameters").has(layer_type)) return older;
  const auto parameters = file.get<JsonObject>("rope_parameters").get<JsonObject>(layer_type);
  expect_setting(parameters, "rope_type", "default");
  return parameters.get("rope_theta", older);
}

ModernConfig read_modern(const JsonObject& file, int layers) {
  const ModernConfig base;
  const double global_base = file.get("global_rope_theta", base.global_rotary_base);
  const double local_base =  // A null one is the global one.
      file.get("local_rope_theta",
               file.json().contains("local_rope_theta") ? global_base : base.local_rotary_base);
  const auto pooling = file.get<std::string>("classifier_pooling", "cls");
  if (pooling != "mean") expect_setting(file, "classifier_pooling", "cls");
  return {.local_layers = read_local_layers(file, layers),
          .window = file.get("sliding_window", file.get("local_attention", 2 * base.window) / 2),
          .global_rotary_base = read_rotary_base(file, kGlobal, global_base),
          .local_rotary_base = read_rotary_base(file, kLocal, local_base),
          .norm_bias = file.get("norm_bias", false),
          .attention_bias = file.get("attention_bias", false),
          .feed_forward_bias = file.get("mlp_bias", false),
          .head_bias = file.get("classifier_bias", false),
          .word_bias = file.get("decoder_bias", true),
          .head_activation = read_activation(file, "classifier_activation"),
          .head_reads_mean = pooling == "mean"};
}

Config read_config(const JsonObject& file) {
  const int layers = file.get<int>("num_hidden_layers");
  Config config{.vocabulary_size = file.get<int>("vocab_size"),
                .layers = layers,
                .width = file.get<int>("hidden_size"),
                .heads = file.get<int>("num_attention_heads"),
                .inner_width = file.get<int>("intermediate_size"),
                .max_positions = file.get("max_position_embeddings", 8192),
                .token_types = 1,
                .dropout = file.get("mlp_dropout", 0.0),
                .attention_dropout = file.get("attention_dropout", 0.0),
                .layer_norm_epsilon = file.get("norm_eps", 1e-5),
                .initializer_range = file.get("initializer_range", Config().initializer_range),
                .activation = read_activation(file, "hidden_activation"),
                .modern = read_modern(file, layers)};
  if (const double rate = file.get("embedding_dropout", 0.0); rate != config.dropout)
    config.modern.embedding_dropout = rate;
  read_head_dropout(file, "classifier_dropout", 0.0, config);
  return config;
}

void write_config(const Config& config, Json& file) {
  const ModernConfig& modern = config.modern;
  file.update({{"vocab_size", config.vocabulary_size},
               {"num_hidden_layers", config.layers},
               {"hidden_size", config.width},
               {"num_attention_heads", config.heads},
               {"intermediate_size", config.inner_width},
               {"max_position_embeddings", config.max_positions},
               {"hidden_activation", name_of(config.activation)},
               {"mlp_dropout", config.dropout},
               {"embedding_dropout", modern.embedding_dropout.value_or(config.dropout)},
               {"attention_dropout", config.attention_dropout},
               {"classifier_dropout", head_dropout_of(config)},
               {"norm_eps", config.layer_norm_epsilon},
               {"initializer_range", config.initializer_range},
               {"local_attention", 2 * modern.window},
               {"global_rope_theta", modern.global_rotary_base},
               {"local_rope_theta", modern.local_rotary_base},
               {"norm_bias", modern.norm_bias},
               {"attention_bias", modern.attention_bias},
               {"mlp_bias", modern.feed_forward_bias},
               {"classifier_bias", modern.head_bias},
               {"decoder_bias", modern.word_bias},
               {"classifier_activation", name_of(modern.head_activation)},
               {"classifier_pooling", modern.head_reads_mean ? "mean" : "cls"}});
  file["rope_parameters"] = {{kGlobal, {{"rope_type", "default"}, {"rope_theta", modern.global_rotary_base}}},
                             {kLocal, {{"rope_type", "default"}, {"rope_theta", modern.local_rotary_base}}}};
  file.erase("sliding_window");
  file["layer_types"] = Json::array();
  for (int layer = 0; layer < config.layers; ++layer)
    file["layer_types"].push_back(is_local(config, layer) ? kLocal : kGlobal);
  for (int period = config.layers; period > 0; --period) {
    if (local_but_every(period, config.layers) == modern.local_layers)
      file["global_attn_every_n_layers"] = period;
  }
}

std::string current_name(std::string name, std::string_view encoder) {
  return with_encoder(std::move(name), encoder, {"embeddings.", "layers.", "final_norm."});
}

// The encoder. States are [rows, length, width].

// The deeper the model, the less each new layer adds to the residual.
Init output_init(const Config& config) {
  return Init::truncated_normal(config.initializer_range / std::sqrt(2 * config.layers));
}

struct Norm {
  Norm(const Scope& scope, const Config& config)
      : weight(scope.parameter("weight", {config.width}, Init::ones())),
        bias(config.modern.norm_bias ? scope.parameter("bias", {config.width}, Init::zeros()) : Tensor()),
        epsilon(config.layer_norm_epsilon) {}

  Tensor operator()(const Tensor& x) const {
    return layer_norm(x, weight, bias.defined() ? bias : full(weight.shape(), 0), epsilon);
  }

  Tensor weight, bias;
  double epsilon;
};

// The outputs of a layer that holds several, one after another. A slice is a copy, so it is taken of the
// weights or of the results, whichever are fewer.
template <std::size_t kParts>
std::array<Tensor, kParts> outputs_of(const Linear& joined, const Tensor& x) {
  const std::int64_t size = joined.weight.dim(0) / kParts;
  const Tensor all = x.dim(0) * x.dim(1) < x.dim(2) ? joined(x) : Tensor();
  std::array<Tensor, kParts> parts;
  for (std::int64_t first = 0; Tensor & part : parts) {
    const auto own = [&](const Tensor& y, int axis) {
      return y.defined() ? slice(y, axis, first, first + size) : y;
    };
    part = all.defined() ? own(all, 2) : linear(x, own(joined.weight, 0), own(joined.bias, 0));
    first += size;
  }
  return parts;
}

struct Layer {
  Layer(const Scope& scope, const Config& config, int index)
      : scope(scope),
        config(config),
        local(is_local(config, index)),
        attention_norm(index > 0 ? std::optional(Norm(scope / "attn_norm", config)) : std::nullopt),
        projections(scope / "attn" / "Wqkv", config.width, 3 * std::int64_t{config.width},
                    {init_of(config), config.modern.attention_bias}),
        attention_output(scope / "attn" / "Wo", config.width, config.width,
                         {output_init(config), config.modern.attention_bias}),
        norm(scope / "mlp_norm", config),
        inner(scope / "mlp" / "Wi", config.width, 2 * std::int64_t{config.inner_width},
              {init_of(config), config.modern.feed_forward_bias}),
        output(scope / "mlp" / "Wo", config.inner_width, config.width,
               {output_init(config), config.modern.feed_forward_bias}) {}

  Tensor attend(const Step& step, const Batch& batch, const Tensor& x) const {
    const auto [queries, keys, values] =
        outputs_of<3>(projections, attention_norm ? (*attention_norm)(x) : x);
    const AttentionOptions options{
        .heads = config.heads,
        .segments = batch.segments(),
        .window = local ? config.modern.window : 0,
        .rotary_base = local ? config.modern.local_rotary_base : config.modern.global_rotary_base,
        .positions = batch.positions()};
    const Tensor mixed = attention(queries, keys, values,
                                   with_dropout(options, step, scope / "attn", config.attention_dropout));
    return dropout(step, scope / "attn" / "out_drop", attention_output(mixed), config.attention_dropout);
  }

  Tensor feed_forward(const Step& step, const Tensor& x) const {
    const auto [input, gate] = outputs_of<2>(inner, norm(x));
    return output(
        dropout(step, scope / "mlp" / "drop", activate(config.activation, input) * gate, config.dropout));
  }

  Scope scope;
  Config config;
  bool local;
  std::optional<Norm> attention_norm;  // The first layer follows the embeddings' norm.
  Linear projections, attention_output;
  Norm norm;
  Linear inner, output;
};

EncoderLayers encoder(const Scope& scope, const Config& config) {
  const Scope embeddings = scope / "embeddings";
  const Embedding words(embeddings / "tok_embeddings", config.vocabulary_size, config.width, init_of(config));
  const Norm first_norm(embeddings / "norm", config);
  std::vector<Layer> layers;
  layers.reserve(config.layers);
  for (int index = 0; index < config.layers; ++index)
    layers.emplace_back(scope / "layers" / index, config, index);
  const Norm last_norm(scope / "final_norm", config);

  const double rate = config.modern.embedding_dropout.value_or(config.dropout);
  const auto states = [=](const Step& step, const Batch& batch) {
    Tensor x = dropout(step, embeddings / "drop", first_norm(words(batch["input_ids"])), rate);
    Tensor middle;
    for (std::size_t index = 0; index < layers.size(); ++index) {
      if (index == layers.size() / 2) middle = x;
      x = x + layers[index].attend(step, batch, x);
      x = x + layers[index].feed_forward(step, x);
    }
    return EncoderStates{last_norm(x), middle};
  };
  return {states, words.weight};
}

// The heads, which all start with the same layer.

std::function<Tensor(const Tensor&)> head_layer(const Scope& root, const Config& config) {
  const Linear dense(root / "head" / "dense", config.width, config.width,
                     {output_init(config), config.modern.head_bias});
  const Norm norm(root / "head" / "norm", config);
  return [=, activation = config.modern.head_activation](const Tensor& x) {
    return norm(activate(activation, dense(x)));
  };
}

SequencePooler pooler(const Scope& root, const Config& config) {
  return [head = head_layer(root, config), of_mean = config.modern.head_reads_mean](
             const Step& /*step*/, const Batch& batch, const Tensor& states) {
    return head(of_mean ? batch.mean_over_tokens(states) : batch.first_tokens(states));
  };
}

WordHead word_head(const Scope& root, const Config& config) {
  const Shape shape{config.vocabulary_size};
  return {head_layer(root, config), config.modern.word_bias
                                        ? (root / "decoder").parameter("bias", shape, Init::zeros())
                                        : full(shape, 0)};
}

// transformers' classifier can read the mean by itself. Its dense layer keeps the values where GELU is nearly
// straight, and large beside its norm's epsilon.
constexpr float kMeanScale = 1.0F / 16;

MeanHead mean_head(const Config& config) {
  MeanHead head{.config = config,
                .weights = {{"head.dense.weight", scaled_identity(config.width, kMeanScale)},
                            {"head.norm.weight", filled(config.width, 1)}}};
  head.config.modern.head_reads_mean = true;
  head.config.modern.head_activation = Activation::gelu;
  head.config.modern.head_bias = false;
  if (config.modern.norm_bias) head.weights["head.norm.bias"] = filled(config.width, 0);
  return head;
}

Tensor mean_features(const Tensor& mean, const Config& config) {
  return normalized(gelu(mean * kMeanScale), config);
}

}  // namespace

Family modernbert_family() {
  return {.model_type = "modernbert",
          .class_prefix = "ModernBert",
          .names = {.encoder = "model",
                    .layers = "model.layers",
                    .word_embeddings = "model.embeddings.tok_embeddings.weight",
                    .pooler = "head",
                    .classifier = "classifier",
                    .word_bias = "decoder.bias",
                    .word_decoder = "decoder",
                    .span_classifier = "classifier"},
          .read_config = read_config,
          .write_config = write_config,
          .encoder = encoder,
          .pooler = pooler,
          .current_name = current_name,
          .word_head = word_head,
          .token_transform = head_layer,
          .mean_head = mean_head,
          .mean_features = mean_features,
          .head_dropout = 0.0,
          .takes_types = false,
          .names_special_tokens = true};
}

}  // namespace levin::models
