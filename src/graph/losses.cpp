#include "levin/losses.hpp"

#include "core/fail.hpp"
#include "graph/internal_ops.hpp"
#include "graph/tracing.hpp"

namespace levin {
namespace {

// `targets` as floats, once they are known to match.
Tensor matching(std::string_view loss, const Tensor& predictions, const Tensor& targets) {
  if (predictions.shape() != targets.shape())
    graph::refuse_operands(loss, {predictions, targets}, "they must have one shape");
  return cast(targets, DType::f32);
}

}  // namespace

Tensor mse_loss(const TensorArg& predictions, const Tensor& targets) {
  const graph::At at(predictions);
  return square(predictions - matching("mse_loss", predictions, targets));
}

Tensor l1_loss(const TensorArg& predictions, const Tensor& targets) {
  const graph::At at(predictions);
  return abs(predictions - matching("l1_loss", predictions, targets));
}

Tensor huber_loss(const TensorArg& predictions, const Tensor& targets, double delta) {
  const graph::At at(predictions);
  if (!(delta > 0)) refuse("huber_loss needs a delta above 0, not {}", delta);
  const Tensor distance = abs(predictions - matching("huber_loss", predictions, targets));
  return where(distance < delta, 0.5 * square(distance), delta * (distance - 0.5 * delta));
}

Tensor binary_cross_entropy_with_logits(const TensorArg& logits, const Tensor& targets) {
  const graph::At at(logits);
  const Tensor truths = matching("binary_cross_entropy_with_logits", logits, targets);
  return softplus(logits) - logits * truths;
}

Tensor nll_loss(const TensorArg& log_probabilities, const Tensor& labels) {
  const graph::At at(log_probabilities);
  graph::check_labels("nll_loss", log_probabilities, labels);
  const std::int64_t classes = log_probabilities.dim(-1);
  const Tensor is_label = equal(arange(classes), expand_dims(labels, -1));
  return graph::note_labels(labels, classes, sum(where(is_label, -log_probabilities, 0.0), -1));
}

Tensor smoothed_cross_entropy(const TensorArg& logits, const Tensor& labels, double smoothing) {
  const graph::At at(logits);
  if (!(smoothing >= 0 && smoothing <= 1)) refuse("label smoothing must be from 0 to 1, not {}", smoothing);
  graph::check_labels("smoothed_cross_entropy", logits, labels);
  const Tensor scores = log_softmax(logits);
  const Tensor spread = expand_dims(mean(scores, -1), -1) * smoothing;
  return nll_loss(scores * (1 - smoothing) + spread, labels);
}

Tensor kl_div(const TensorArg& log_probabilities, const Tensor& targets) {
  const graph::At at(log_probabilities);
  const Tensor truths = matching("kl_div", log_probabilities, targets);
  const Tensor occurs = truths > 0.0;
  return sum(where(occurs, truths * (log(where(occurs, truths, 1.0)) - log_probabilities), 0.0), -1);
}

// The floor keeps the gradient finite at a vector of zeros, as padding has.
Tensor cosine_similarity(const TensorArg& a, const Tensor& b) {
  const graph::At at(a);
  const auto length = [](const Tensor& x) { return sqrt(maximum(sum(square(x), -1), 1e-16)); };
  const Tensor products = sum(a * b, -1);
  const Tensor of_a = length(a);
  return products / of_a / length(b);
}

}  // namespace levin
