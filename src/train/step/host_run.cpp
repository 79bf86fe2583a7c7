#include "train/step/host_run.hpp"

#include <algorithm>

#include "train/step/passes.hpp"

namespace levin::train {

std::vector<Array> run_once(graph::Backend& backend, const graph::Executable& executable,
                            std::span<const Array> inputs) {
  std::vector<graph::BufferPtr> buffers;
  std::vector<graph::Buffer*> arguments;
  for (const Array& array : inputs)
    arguments.push_back(buffers.emplace_back(backend.upload({&array, 1})).get());
  std::vector<Array> results;
  for (const graph::BufferPtr& output : executable.run(arguments, {}))
    results.push_back(backend.download(*output, 0));
  return results;
}

nn::PartPlan exact_plan(const nn::BatchContents& contents, std::int64_t first, std::int64_t count) {
  nn::PartPlan plan{
      {.fields = contents.fields, .examples = count, .all_examples = std::ssize(contents.sizes)}, {{first}}};
  nn::BatchLayout& layout = plan.layout;
  for (const nn::ExampleSize& size : std::span(contents.sizes).subspan(first, count)) {
    plan.shares[0].offsets.push_back(layout.length);
    layout.length += size.tokens;
    layout.targets += size.targets;
  }
  layout.rows = layout.length > 0 ? 1 : 0;
  layout.targets = std::max(layout.targets, layout.rows);
  return plan;
}

nn::BatchInputs exact_inputs(std::span<const Example> examples) {
  return nn::BatchInputs(exact_plan(nn::inspect(examples), 0, std::ssize(examples)).layout);
}

HostBatch::HostBatch(std::span<const Example> examples, const nn::PartPlan& plan)
    : inputs_(plan.layout), arrays_(nn::pack(examples, plan.layout, plan.shares[0])) {}

std::vector<Array> HostBatch::compute(graph::Backend& backend, const std::vector<Tensor>& roots,
                                      const WeightSource& source, DType products) const {
  graph::Program program{inputs_.inputs, roots};
  std::vector<Array> values = arrays_;
  for (const Tensor& input : graph::inputs_behind(roots)) {
    const nn::ParameterPtr parameter = nn::parameter_of(input);
    if (!parameter) continue;
    program.inputs.push_back(input);
    values.push_back(source ? source(*parameter) : parameter->get());
  }
  use_products_in(products, program);
  return run_once(backend, *backend.compile(program), values);
}

}  // namespace levin::train
