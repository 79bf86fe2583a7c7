#include "levin/layers.hpp"

#include <algorithm>
#include <numeric>

#include "core/fail.hpp"
#include "graph/fused/images.hpp"
#include "graph/internal_ops.hpp"
#include "graph/keys.hpp"
#include "nn/trace.hpp"

namespace levin {
namespace {

Tensor statistic(const Scope& scope, std::string_view name, std::int64_t channels, Init init) {
  Tensor tensor = scope.parameter(name, {channels}, init);
  nn::parameter_of(tensor)->make_statistic();
  return tensor;
}

void blend(nn::StepRecord& record, const Tensor& running, const Tensor& of_batch, double momentum) {
  Tensor& next = record.statistics.try_emplace(nn::parameter_of(running)->name(), running).first->second;
  next = (1 - momentum) * next + momentum * stop_gradient(of_batch);
}

// `x` is [examples or tokens, positions, channels] in both.

Tensor by_running_statistics(const BatchNorm& norm, const Tensor& x) {
  const Tensor centred = x - stop_gradient(norm.running_mean);
  return centred * (norm.weight / sqrt(stop_gradient(norm.running_var) + norm.options.epsilon)) + norm.bias;
}

Tensor by_batch_statistics(const BatchNorm& norm, nn::StepRecord& record, const Tensor& x) {
  if (record.is_in_parts) {
    refuse(
        "batch norm ({}) takes the statistics of the whole batch, so `update.accumulate` must be 1. To save "
        "memory, use `update.recompute`, or freeze that layer",
        graph::source_name(norm.weight));
  }
  const auto total = [&](const Tensor& by_row) {
    return record.sum_over_batch(sum(where(graph::is_real(by_row), by_row, 0.0), 0));
  };
  const Tensor sums = total(pad(sum(x, 1), 1, 0, 1, static_cast<double>(x.dim(1))));
  const Tensor count = stop_gradient(slice(sums, 0, x.dim(2), x.dim(2) + 1));
  const Tensor average = slice(sums, 0, 0, x.dim(2)) / count;
  // The variance has no slope along the mean. So the mean's gradient can go by the bias, which spares a pass.
  const Tensor centred = x - stop_gradient(average);
  const Tensor squares = total(sum(square(centred), 1));
  blend(record, norm.running_mean, average, norm.options.momentum);
  blend(record, norm.running_var, squares / maximum(count - 1.0, 1.0), norm.options.momentum);
  const Tensor scale = norm.weight / sqrt(squares / count + norm.options.epsilon);
  const Tensor offset = norm.bias - (average - stop_gradient(average)) * scale;
  return centred * scale + offset;
}

}  // namespace

BatchNorm::BatchNorm(const Scope& scope, std::int64_t channels, const BatchNormOptions& options)
    : weight(scope.parameter("weight", {channels}, Init::ones())),
      bias(scope.parameter("bias", {channels}, Init::zeros())),
      running_mean(statistic(scope, "running_mean", channels, Init::zeros())),
      running_var(statistic(scope, "running_var", channels, Init::ones())),
      options(options) {
  if (!(options.momentum >= 0 && options.momentum <= 1) || !(options.epsilon > 0))
    refuse("the batch norm {} needs a momentum from 0 to 1, and an epsilon above 0", scope.path());
}

Tensor BatchNorm::operator()(const Step& step, const TensorArg& x) const {
  const graph::At at(x);
  const int axis = graph::checked_axis("BatchNorm", x, options.axis);
  if (axis == 0 || x.dim(axis) != weight.dim(0) || graph::spans_batch(x, axis))
    graph::refuse_operands("BatchNorm", {x, weight}, fmt::format("axis {} must have the channels", axis));
  std::vector<int> to_last(x.rank());
  std::iota(to_last.begin(), to_last.end(), 0);
  std::vector<int> back = to_last;
  std::rotate(to_last.begin() + axis, to_last.begin() + axis + 1, to_last.end());
  std::rotate(back.begin() + axis, back.end() - 1, back.end());

  nn::StepRecord& record = nn::StepRecord::of(step);
  const nn::ParameterPtr running = nn::parameter_of(running_mean);
  const bool learns = step.training() && !(record.is_frozen ? record.is_frozen(running) : running->frozen());
  Tensor y = transpose(cast(x, DType::f32), to_last);
  {
    const graph::Unwatched unwatched;
    const auto keyed_end = y.shape().begin() + std::max(graph::keyed_axes(y), 1);
    const Tensor rows = reshape(y, {element_count({y.shape().begin(), keyed_end}), -1, weight.dim(0)});
    y = reshape(learns ? by_batch_statistics(*this, record, rows) : by_running_statistics(*this, rows),
                y.shape());
  }
  return graph::note_layer("BatchNorm", weight, axis + 1 == x.rank() ? y : graph::to_users_order(y, back));
}

}  // namespace levin
