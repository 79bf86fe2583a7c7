#include "train/step/range_checks.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/fail.hpp"
#include "graph/gradient.hpp"
#include "graph/keys.hpp"
#include "train/step/host_run.hpp"

namespace levin::train {
namespace {

using Choice = graph::TraceNotes::Choice;

constexpr std::string_view kBatch = "batch/";

bool is_of_batch_alone(const Tensor& x) {
  const auto is_of_batch = [](const Tensor& input) {
    return graph::node_of(input).attributes.name.starts_with(kBatch);
  };
  return x.defined() && std::ranges::all_of(graph::inputs_behind({&x, 1}), is_of_batch);
}

// What `x` is made from, as a user knows it. Nothing if that is only the layout of the batch.
std::string origin_of(const Tensor& x, const nn::BatchInputs& batch) {
  std::vector<std::string> fields;
  bool has_positions = false;
  for (const Tensor& input : graph::inputs_behind({&x, 1})) {
    const auto index =
        std::ranges::find(batch.inputs, graph::id_of(input), graph::id_of) - batch.inputs.begin();
    const std::int64_t extra = index - std::ssize(batch.layout.fields);
    if (extra < 0) fields.push_back('"' + batch.layout.fields[index].name + '"');
    has_positions = has_positions || extra == static_cast<std::int64_t>(nn::Extra::positions);
  }
  if (has_positions) return "the position of a token";
  return fields.empty() ? "" : fmt::format("the field {}", fmt::join(fields, " with "));
}

// The weight of each label is the slope of the totals along its loss. Where the weights alone do not settle
// that, a label below zero is taken to be left out on purpose.
Tensor wrong_labels(const Choice& choice, const Tensor& weights) {
  Tensor too_high = choice.indices >= choice.count;
  if (!is_of_batch_alone(weights)) return too_high;
  const Tensor too_low = (choice.indices < 0) & logical_not(equal(choice.indices, kIgnoredLabel));
  return (too_high | too_low) & logical_not(equal(weights, 0.0));
}

RangeChecks::Complaint complaint_of(const Choice& choice, const std::string& origin) {
  if (choice.table.empty()) {
    return {origin + " gives the label ",
            fmt::format(", but there are {} classes: a label is from 0 to {}, or {} to be left out",
                        choice.count, choice.count - 1, kIgnoredLabel)};
  }
  return {origin + " gives the id ",
          fmt::format(", but {} has only the rows 0 to {}", choice.table, choice.count - 1)};
}

}  // namespace

RangeChecks::RangeChecks(const graph::TraceNotes& notes, const nn::BatchInputs& batch,
                         std::span<const Tensor> totals)
    : program{.inputs = batch.inputs} {
  Tensor total = 0.0;
  for (const Tensor& term : totals) total = total + term;
  for (const Choice& choice : notes.choices) {
    const std::string origin = is_of_batch_alone(choice.indices) ? origin_of(choice.indices, batch) : "";
    if (origin.empty() || choice.count == 0) continue;
    const Tensor wrong =
        !choice.table.empty()
            ? (choice.indices < 0) | (choice.indices >= choice.count)
            : wrong_labels(choice,
                           choice.loss.defined() ? graph::gradients(total, {&choice.loss, 1})[0] : Tensor());
    program.outputs.push_back(where(wrong & graph::is_real(choice.indices), choice.indices, 0));
    complaints.push_back(complaint_of(choice, origin));
  }
}

void expect_in_range(graph::Backend& host, const graph::Executable& executable,
                     std::span<const RangeChecks::Complaint> complaints, std::span<const Array> batch) {
  const std::vector<Array> outputs = run_once(host, executable, batch);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    for (const std::int32_t value : outputs[i].values<std::int32_t>()) {
      if (value != 0) refuse("{}{}{}", complaints[i].before, value, complaints[i].after);
    }
  }
}

}  // namespace levin::train
