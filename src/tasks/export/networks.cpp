#include "tasks/export/networks.hpp"

#include <limits>

#include "core/fail.hpp"
#include "models/folder_files.hpp"
#include "models/mean_head.hpp"
#include "models/sentence_modules.hpp"
#include "tasks/heads/sequence_model.hpp"
#include "tasks/spans/token_model.hpp"

namespace levin::tasks {
namespace {

using models::SentenceModules;
using Pool = SentenceModules::Pool;

struct SpanLogits {
  TokenModel model;

  std::vector<Tensor> forward(Step& step, const Batch& batch) const {
    const Tensor both = model.forward(step, batch);
    return {sum(slice(both, 2, 0, 1), 2), sum(slice(both, 2, 1, 2), 2)};
  }
};

struct WordLogits {
  models::Encoder encoder;
  models::WordHead head;

  Tensor forward(Step& step, const Batch& batch) const {
    return linear(head.transform(encoder(step, batch)), encoder.word_embeddings(), head.bias);
  }
};

WordLogits load_word_logits(const models::SavedModel& saved) {
  Parameters parameters;
  WordLogits model{{encoder_scope(parameters.root(), saved.config), saved.config},
                   family_of(saved.config).word_head(parameters.root(), saved.config)};
  load_whole_encoder(saved, parameters);
  return model;
}

Tensor with_length_of_one(const Tensor& x) {
  return x / maximum(sqrt(expand_dims(sum(square(x), 1), 1)), 1e-12);
}

// The steps of inference/pooling.cpp as a graph. It needs one example to a row, as an export has them.
struct SentenceVectors {
  models::Encoder encoder;
  SentenceModules modules;

  Tensor forward(Step& step, const Batch& batch) const {
    const Tensor states = encoder(step, batch);
    std::vector<Tensor> parts;
    parts.reserve(modules.pools.size());
    for (const Pool kind : modules.pools) parts.push_back(pooled(kind, batch, states));
    Tensor x = concatenate(parts, 1);
    for (const SentenceModules::Stage& stage : modules.stages)
      x = stage.activation == nullptr ? with_length_of_one(x) : dense(stage, x);
    if (modules.normalizes) x = with_length_of_one(x);
    return modules.kept_width > 0 ? slice(x, 1, 0, std::min<std::int64_t>(modules.kept_width, x.dim(1))) : x;
  }

  Tensor pooled(Pool kind, const Batch& batch, const Tensor& states) const {
    if (kind == Pool::last) return batch.last_tokens(states);
    if (modules.pools_prompt && kind == Pool::cls) return batch.first_tokens(states);
    if (modules.pools_prompt && kind == Pool::mean) return batch.mean_over_tokens(states);

    const Tensor positions = expand_dims(batch.positions(), 2);
    Tensor first = 0;
    if (!modules.pools_prompt) {
      const Tensor lengths = batch.sum_over_tokens(full(positions.shape(), 1));
      first = batch.to_tokens(minimum(expand_dims(batch[kPromptLength], 1), lengths - 1));
    }
    const Tensor counts = kind == Pool::cls ? equal(positions, first) : positions >= first;
    if (kind == Pool::max) return max(where(counts, states, std::numeric_limits<float>::lowest()), 1);
    const Tensor weights = cast(kind == Pool::weighted_mean ? counts * (positions + 1) : counts, DType::f32);
    const Tensor total = maximum(batch.sum_over_tokens(weights), 1.0);
    return batch.sum_over_tokens(states * weights) / (kind == Pool::mean_sqrt_length ? sqrt(total) : total);
  }

  static Tensor dense(const SentenceModules::Stage& layer, const Tensor& x) {
    Tensor y = layer.traced_activation(
        linear(x, constant(layer.weight), layer.bias.size() > 0 ? constant(layer.bias) : Tensor()));
    if (!layer.adds_input) return y;
    return y + (x.dim(1) == y.dim(1) ? x : linear(x, constant(layer.input_weight)));
  }
};

SentenceVectors load_sentence_vectors(models::SavedModel saved, const SentenceModules& modules) {
  remove_mean_head(saved);  // It belongs to the classifier.
  Parameters parameters;
  SentenceVectors model{{encoder_scope(parameters.root(), saved.config), saved.config}, modules};
  load_whole_encoder(saved, parameters);
  return model;
}

}  // namespace

Network network_of(const models::SavedModel& saved, const std::string& task, const TextModel& own) {
  const models::TensorNames& names = family_of(saved.config).names;
  const auto labels = static_cast<int>(own.head().labels.size());
  if (const auto* embedder = dynamic_cast<const Embedder*>(&own))
    return {load_sentence_vectors(saved, embedder->modules()), {"sentence_embedding"}};
  if (dynamic_cast<const TextScorer*>(&own) != nullptr)
    return {SequenceModel::load(saved, labels), {"logits"}};
  if (task == "tagging") return {TokenModel::load(saved, names.token_classifier, labels), {"logits"}};
  if (task == "question-answering")
    return {SpanLogits{TokenModel::load(saved, names.span_classifier, 2)}, {"start_logits", "end_logits"}};
  if (task == "fill-mask") return {load_word_logits(saved), {"logits"}};
  refuse("a model for {} cannot be exported", task);
}

}  // namespace levin::tasks
