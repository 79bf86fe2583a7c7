#include "models/post_norm.hpp"

#include <nlohmann/json.hpp>

#include "core/fail.hpp"

namespace levin::models {
namespace {

using formats::Json;
using formats::JsonObject;

// States are [rows, length, width].

int embedding_width_of(const Config& config) {
  return config.embedding_width > 0 ? config.embedding_width : config.width;
}

struct Embeddings {
  Embeddings(const Scope& encoder, const Config& config, const PostNormLayout& layout)
      : scope(encoder / "embeddings"),
        rate(config.dropout),
        first_position(layout.first_position),
        knows_padding(!config.words_are_renumbered),
        words(scope / "word_embeddings", config.vocabulary_size, embedding_width_of(config), init_of(config)),
        positions(scope / "position_embeddings", first_position + config.max_positions,
                  embedding_width_of(config), init_of(config)),
        types(layout.has_types ? std::optional(Embedding(scope / "token_type_embeddings", config.token_types,
                                                         embedding_width_of(config), init_of(config)))
                               : std::nullopt),
        norm(scope / "LayerNorm", embedding_width_of(config), config.layer_norm_epsilon) {
    if (embedding_width_of(config) == config.width) return;
    projection.emplace(encoder / "embeddings_project", config.embedding_width, config.width,
                       LinearOptions{.init = init_of(config)});
  }

  // A type that the table lacks counts as its last, so a model with one type takes any tokenizer's pairs.
  Tensor operator()(const Step& step, const Batch& batch) const {
    Tensor x = words(batch["input_ids"]);
    if (types) x = x + (*types)(minimum(batch["token_type_ids"], types->weight.dim(0) - 1));
    x = x + positions(first_position == 0 ? batch.positions() : positions_after_padding(batch));
    x = dropout(step, scope / "dropout", norm(x), rate);
    return projection ? (*projection)(x) : x;
  }

  // As in RoBERTa: a token with the padding id has that id as its position, and the others do not count it.
  Tensor positions_after_padding(const Batch& batch) const {
    if (!knows_padding) return batch.positions() + first_position;
    const Tensor padding_id = full({}, first_position - 1, DType::i32);
    const Tensor is_padding = equal(batch["input_ids"], padding_id);
    return where(is_padding, padding_id, batch.positions() + first_position - cumsum(is_padding, 1));
  }

  Scope scope;
  double rate;
  int first_position;
  bool knows_padding;
  Embedding words, positions;
  std::optional<Embedding> types;
  LayerNorm norm;
  std::optional<Linear> projection;
};

// Ends each half of a layer: projects its result, adds its input, and normalizes.
struct Residual {
  Residual(const Scope& layer, const std::string& dense_name, const std::string& norm_name, int inputs,
           const Config& config, double rate)
      : site(layer / dense_name.substr(0, dense_name.rfind('.')) / "dropout"),
        rate(rate),
        dense(layer / dense_name, inputs, config.width, {.init = init_of(config)}),
        norm(layer / norm_name, config.width, config.layer_norm_epsilon) {}

  Tensor operator()(const Step& step, const Tensor& result, const Tensor& input) const {
    return norm(dropout(step, site, dense(result), rate) + input);
  }

  Scope site;
  double rate;
  Linear dense;
  LayerNorm norm;
};

struct Layer {
  Layer(const Scope& scope, const Config& config, const PostNormLayout& layout)
      : config(config),
        site(scope / layout.names.attention),
        query(site / layout.names.query, config.width, config.width, {.init = init_of(config)}),
        key(site / layout.names.key, config.width, config.width, {.init = init_of(config)}),
        value(site / layout.names.value, config.width, config.width, {.init = init_of(config)}),
        attention_output(scope, layout.names.attention_output, layout.names.attention_norm, config.width,
                         config, layout.drops_attention_output ? config.dropout : 0),
        inner(scope / layout.names.inner, config.width, config.inner_width, {.init = init_of(config)}),
        output(scope, layout.names.output, layout.names.output_norm, config.inner_width, config,
               config.dropout) {}

  Tensor operator()(const Step& step, const Tensor& x, const AttentionOptions& options) const {
    // Named, so that the order of the graph does not depend on the compiler's order of arguments.
    const AttentionOptions how = with_dropout(options, step, site, config.attention_dropout);
    const Tensor queries = query(x);
    const Tensor keys = key(x);
    const Tensor attended = attention_output(step, attention(queries, keys, value(x), how), x);
    return output(step, activate(config.activation, inner(attended)), attended);
  }

  Config config;
  Scope site;
  Linear query, key, value;
  Residual attention_output;
  Linear inner;
  Residual output;
};

// Both projections of the mean layer's attention scale by this, so the mean outweighs the residual a thousand
// times.
constexpr float kAttentionGain = 32;

// A pooler divides by this to stay where its tanh is straight, or adds this to stay above its rectifier's
// bend. A larger shift would cost too many of bf16's digits.
constexpr float kPoolerDivisor = 1024;
constexpr float kPoolerShift = 3;

// Older checkpoints keep TensorFlow's words for a layer norm.
std::string current_name(std::string name, std::string_view encoder) {
  if (name.ends_with("LayerNorm.gamma")) name.replace(name.rfind('.'), std::string::npos, ".weight");
  if (name.ends_with("LayerNorm.beta")) name.replace(name.rfind('.'), std::string::npos, ".bias");
  return with_encoder(std::move(name), encoder, {"embeddings", "encoder.", "transformer.", "pooler."});
}

WordHead word_head(const Scope& root, const Config& config) {
  const Scope scope = root / "lm_head";
  return post_norm_word_head(scope / "dense", Activation::gelu, scope / "layer_norm", scope, config);
}

}  // namespace

Family post_norm_family(std::string_view model_type, std::string_view class_prefix,
                        const std::string& encoder) {
  return {
      .model_type = model_type,
      .class_prefix = class_prefix,
      .names = {.encoder = encoder,
                .layers = encoder + ".encoder",
                .word_embeddings = encoder + ".embeddings.word_embeddings.weight",
                .pooler = "classifier.dense",
                .classifier = "classifier.out_proj",
                .word_bias = "lm_head.bias",
                .word_decoder = "lm_head.decoder"},
      .read_config = read_bert_config,
      .write_config = write_bert_config,
      .encoder = [](const Scope& scope,
                    const Config& config) { return post_norm_encoder(scope, config, {}); },
      .pooler = [](const Scope& root, const Config& config) { return classifier_pooler(root, config, tanh); },
      .current_name = current_name,
      .word_head = word_head,
      .mean_head = [](const Config& config) { return post_norm_mean_head(config, {}, PoolerKind::tanh); },
      .starts_at_any_layer = true};
}

EncoderLayers post_norm_encoder(const Scope& scope, const Config& config, const PostNormLayout& layout) {
  const Embeddings embeddings(scope, config, layout);
  std::vector<Layer> layers;
  layers.reserve(config.layers);
  for (int index = 0; index < config.layers; ++index)
    layers.emplace_back(scope / layout.layers / index, config, layout);

  const auto states = [embeddings, layers, heads = config.heads, bias = layout.attention_bias](
                          const Step& step, const Batch& batch) {
    int first = static_cast<int>(layers.size()) - 1;
    while (first > 0 && !batch.has(layer_input_field(first))) --first;
    Tensor x = first > 0 ? batch[layer_input_field(first)] : embeddings(step, batch);
    const AttentionOptions options{
        .heads = heads, .segments = batch.segments(), .bias = bias ? bias() : Tensor()};
    Tensor middle;
    for (std::size_t index = first; index < layers.size(); ++index) {
      if (index == layers.size() / 2) middle = x;
      x = layers[index](step, x, options);
    }
    return EncoderStates{x, middle};
  };
  return {states, embeddings.words.weight};
}

WordHead post_norm_word_head(const Scope& dense, Activation activation, const Scope& norm,
                             const Scope& bias_owner, const Config& config) {
  const Linear project(dense, config.width, embedding_width_of(config), {.init = init_of(config)});
  const LayerNorm normalize(norm, embedding_width_of(config), config.layer_norm_epsilon);
  return {[=](const Tensor& x) { return normalize(activate(activation, project(x))); },
          bias_owner.parameter("bias", {config.vocabulary_size}, Init::zeros())};
}

SequencePooler classifier_pooler(const Scope& root, const Config& config,
                                 Tensor (*activation)(const Tensor&)) {
  const Scope scope = root / "classifier";
  const Linear dense(scope / "dense", config.width, config.width, {.init = init_of(config)});
  return [=, rate = head_dropout_of(config)](const Step& step, const Batch& batch, const Tensor& states) {
    return activation(dense(dropout(step, scope / "dropout", batch.first_tokens(states), rate)));
  };
}

// A missing field has the value that BERT has, as in transformers.
Config read_bert_config(const JsonObject& file) {
  expect_setting(file, "position_embedding_type", "absolute");
  if (file.get("is_decoder", false))
    refuse("{} describes a decoder (is_decoder), and Levin runs only encoders", file.source());
  const Config base;
  Config config{.vocabulary_size = file.get<int>("vocab_size"),
                .layers = file.get<int>("num_hidden_layers"),
                .width = file.get<int>("hidden_size"),
                .heads = file.get<int>("num_attention_heads"),
                .inner_width = file.get<int>("intermediate_size"),
                .max_positions = file.get("max_position_embeddings", base.max_positions),
                .token_types = file.get("type_vocab_size", base.token_types),
                .dropout = file.get("hidden_dropout_prob", base.dropout),
                .attention_dropout = file.get("attention_probs_dropout_prob", base.attention_dropout),
                .layer_norm_epsilon = file.get("layer_norm_eps", base.layer_norm_epsilon),
                .initializer_range = file.get("initializer_range", base.initializer_range),
                .activation = read_activation(file, "hidden_act")};
  read_head_dropout(file, "classifier_dropout", std::nullopt, config);
  return config;
}

void write_bert_config(const Config& config, Json& file) {
  file.update({{"vocab_size", config.vocabulary_size},
               {"num_hidden_layers", config.layers},
               {"hidden_size", config.width},
               {"num_attention_heads", config.heads},
               {"intermediate_size", config.inner_width},
               {"max_position_embeddings", config.max_positions},
               {"type_vocab_size", config.token_types},
               {"hidden_act", name_of(config.activation)},
               {"hidden_dropout_prob", config.dropout},
               {"attention_probs_dropout_prob", config.attention_dropout},
               {"layer_norm_eps", config.layer_norm_epsilon},
               {"initializer_range", config.initializer_range}});
  if (config.classifier_dropout) file["classifier_dropout"] = *config.classifier_dropout;
}

// Queries and keys of zero attend to all tokens alike, and a feed-forward part of zero adds nothing.
MeanHead post_norm_mean_head(const Config& config, const PostNormLayout& layout, PoolerKind kind) {
  const TensorNames& scopes = family_of(config).names;
  const std::int64_t width = config.width;
  const LayerNames& names = layout.names;
  const std::string layer = fmt::format("{}.{}.{}.", scopes.encoder, layout.layers, config.layers);
  const std::string attention = layer + names.attention + '.';
  const bool is_tanh = kind == PoolerKind::tanh;
  MeanHead head{
      .config = config, .factor = is_tanh ? kPoolerDivisor : 1, .shift = is_tanh ? 0 : kPoolerShift};
  ++head.config.layers;
  const auto add = [&](const std::string& name, const Array& weight, float bias = 0) {
    head.weights[name + ".weight"] = weight;
    head.weights[name + ".bias"] = filled(weight.shape()[0], bias);
  };
  add(attention + names.query, Array(DType::f32, {width, width}));
  add(attention + names.key, Array(DType::f32, {width, width}));
  add(attention + names.value, scaled_identity(width, kAttentionGain));
  add(layer + names.attention_output, scaled_identity(width, kAttentionGain));
  add(layer + names.attention_norm, filled(width, 1));
  add(layer + names.inner, Array(DType::f32, {config.inner_width, width}));
  add(layer + names.output, Array(DType::f32, {width, config.inner_width}));
  add(layer + names.output_norm, filled(width, 1));
  add(scopes.pooler, scaled_identity(width, 1 / head.factor), head.shift);
  return head;
}

Tensor rectified_mean(const Tensor& mean, const Config& config, Activation activation) {
  return activate(activation, normalized(mean, config) + kPoolerShift) - kPoolerShift;
}

}  // namespace levin::models
