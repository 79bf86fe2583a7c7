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
  const std::int64_t channels = x.dim(2);
  const Tensor by_row = pad(sum(stop_gradient(x), 1), 1, 0, 1, static_cast<double>(x.dim(1)));
  const Tensor sums = record.summed_over_batch(sum(where(graph::is_real(by_row), by_row, 0.0), 0));
  const Tensor count = slice(sums, 0, channels, channels + 1);
  const Tensor estimate = slice(sums, 0, 0, channels) / count;

  // The mean's gradient goes by what that estimate misses, and its share of the result by the bias.
  const Tensor centred = where(graph::is_real(x), x - estimate, 0.0);
  const Tensor rows = reshape(centred, {-1, channels});
  const Tensor first_sums = sum(rows, 0);
  const Tensor moments = record.summed_over_batch(concatenate({first_sums, sum(square(rows), 0)}, 0)) / count;
  const Tensor missed = slice(moments, 0, 0, channels);
  const Tensor variance = maximum(slice(moments, 0, channels, 2 * channels) - square(missed), 0.0);
  blend(record, norm.running_mean, estimate + missed, norm.options.momentum);
  blend(record, norm.running_var, variance * count / maximum(count - 1.0, 1.0), norm.options.momentum);
  const Tensor scale = norm.weight / sqrt(variance + norm.options.epsilon);
  const Tensor offset = norm.bias - missed * scale;
  return reshape(rows * scale + offset, x.shape());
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
  const bool learns = step.training() && !record.is_frozen(nn::parameter_of(running_mean));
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
