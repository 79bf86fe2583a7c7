#include "levin/inspect.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "core/fail.hpp"
#include "core/machine.hpp"
#include "core/number_text.hpp"
#include "cpu/backend.hpp"
#include "train/step/examination.hpp"
#include "train/step/raw_numbers.hpp"

namespace levin {
namespace {

using Row = std::array<std::string, 4>;

train::HostBatch batch_of(std::span<const Example> examples) {
  return {examples, train::exact_plan(nn::inspect(examples), 0, std::ssize(examples))};
}

DType products_for(const Model& model, std::span<const Example> examples, const InspectOptions& options) {
  if (options.precision && options.precision->types().int8)
    refuse("a model cannot be inspected in {}, which has no gradients", options.precision->name());
  if (options.precision) return options.precision->types().products;
  const train::Examination traced(model, batch_of(examples), {options.training, 0U});
  for (const Tensor& parameter : traced.parameters()) {
    if (const auto products = nn::parameter_of(parameter)->trained_with()) return *products;
  }
  const train::Purpose purpose = model.has_loss() ? train::Purpose::evaluate : train::Purpose::predict;
  return cpu::computes_in_bf16() && train::multiplied_field(model, purpose, examples).empty() ? DType::bf16
                                                                                              : DType::f32;
}

std::string table_of(const std::vector<Row>& rows) {
  std::array<std::size_t, 4> widths{};
  for (const Row& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const auto& [name, kind, shape, weights] : rows) {
    text += fmt::format("{:{}}  {:{}}  {:{}}  {:>{}}", name, widths[0], kind, widths[1], shape, widths[2],
                        weights, widths[3]);
    text.replace(text.find_last_not_of(' ') + 1, std::string::npos, "\n");
  }
  return text;
}

}  // namespace

Inspection inspect_model(const Model& model, std::span<const Example> examples,
                         const InspectOptions& options) {
  const train::Examination examination(model, batch_of(examples),
                                       {options.training, static_cast<std::uint32_t>(options.seed)}, {},
                                       products_for(model, examples, options));
  const std::unique_ptr<graph::Backend> backend = cpu::make_backend(usable_cores());
  Inspection inspection{.first_non_finite = examination.first_non_finite(*backend)};
  examination.read_values(*backend, inspection);
  return inspection;
}

std::string summarize_model(const Model& model, const Example& example) {
  const train::Examination examination(model, batch_of({&example, 1}), {false, 0U});
  const auto weights_in = [&](const std::string& scope) {
    std::int64_t count = 0;
    for (const Tensor& parameter : examination.parameters()) {
      const std::string path = graph::source_name(parameter);
      if (scope.empty() || path.substr(0, path.rfind('.')) == scope) count += parameter.size();
    }
    return count == 0 ? "" : format_count(count);
  };
  std::vector<Row> rows{{"layer", "kind", "result", "weights"}};
  for (const auto& [name, kind, value] : examination.watched())
    rows.push_back({name, kind, to_string(value.shape()), kind.empty() ? "" : weights_in(name)});
  rows.push_back({"total", "", "", weights_in("")});
  return table_of(rows);
}

}  // namespace levin
