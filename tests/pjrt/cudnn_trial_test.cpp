#include "pjrt/cudnn_trial.hpp"

#include <gmock/gmock.h>

#include <cmath>

#include "graph/rewrite.hpp"
#include "levin/ops.hpp"
#include "pjrt/backend.hpp"
#include "support/machines.hpp"

namespace levin::pjrt {
namespace {

using graph::Op;
using ::testing::HasSubstr;
using Tensors = std::vector<Tensor>;

// The kernel's definition takes its place, after `fault` has changed the operands of each `op`.
std::string trial_with(Op op, const std::function<void(Tensors&)>& fault, int devices = 1) {
  const auto backend = make_backend({.plugin = cpu_plugin_of_build(), .cpu_devices = devices});
  const graph::Rule spoil = [&](const graph::NodePtr& node, Tensors operands) {
    if (node->op == op) fault(operands);
    return node->op == op ? graph::reapply(*node, operands) : Tensors();
  };
  return try_cudnn_attention(*backend, [&](const graph::Program& program) {
    return backend->compile(program.rewritten([&](std::span<const Tensor> roots) {
      return graph::rewrite(graph::use_flash_attention(roots), spoil);
    }));
  });
}

TEST(CudnnTrial, PassesAKernelThatFollowsItsDefinition) {
  int kernels = 0;
  EXPECT_EQ(trial_with(
                Op::flash_attention_gradient, [&](Tensors&) { ++kernels; }, 2),
            "");
  EXPECT_EQ(kernels, 2);
}

TEST(CudnnTrial, FailsAKernelThatIgnoresTheMask) {
  const auto ignore_mask = [](Tensors& in) { in[3] = full(in[3].shape(), 0, DType::bf16); };
  EXPECT_THAT(trial_with(Op::flash_attention, ignore_mask), HasSubstr("cuDNN's result differed"));
}

TEST(CudnnTrial, FailsAGradientThatIsSlightlyOffOrNotFinite) {
  for (const double factor : {1.05, std::nan("")}) {
    const auto scale = [&](Tensors& in) { in[6] = cast(in[6] * factor, DType::bf16); };
    EXPECT_THAT(trial_with(Op::flash_attention_gradient, scale),
                HasSubstr("gradient by the queries differed"));
  }
}

TEST(CudnnTrial, AKernelThatCompilesAndThenFailsOrDiffersIsNeverUsed) {
  const testing::StagedMachine machine;
  const Tensor x = graph::input("x", {DType::f32, {1, 4, 8}});
  const graph::Program program =
      graph::Program{.inputs = {x}, .outputs = {attention(x, x, x, {})}}.rewritten(graph::use_bf16_products);
  const Array twos(std::vector<float>(32, 2), {1, 4, 8});
  for (const auto& [fault, reason] : {std::pair("cudnn-differs", "differed from the plain form's by 100%"),
                                      std::pair("cudnn-fails", "CUDNN_STATUS_EXECUTION_FAILED")}) {
    const auto backend = make_backend({.plugin = machine.faulty_plugin(fault), .tries_cudnn = true});
    const graph::BufferPtr input = backend->upload({&twos, 1});
    for (const bool in_background : {true, false}) {
      const auto executable =
          in_background ? backend->start_compile(program)->take() : backend->compile(program);
      EXPECT_EQ(backend->download(*executable->run(std::vector{input.get()}, {})[0], 0), twos);
      EXPECT_THAT(executable->refusal_of_flash_attention(), HasSubstr(reason));
    }
  }
}

}  // namespace
}  // namespace levin::pjrt
