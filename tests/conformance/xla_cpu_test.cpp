#include <algorithm>
#include <cmath>

#include "conformance/checks.hpp"
#include "conformance/suite.hpp"
#include "graph/rewrite.hpp"
#include "pjrt/backend.hpp"
#include "pjrt/rewrites.hpp"

namespace levin::testing {
namespace {

// XLA's real CPU plugin, through the C API.
std::shared_ptr<graph::Backend> xla_cpu() {
  return pjrt::make_backend({.plugin = pjrt::cpu_plugin_of_build()});
}

INSTANTIATE_TEST_SUITE_P(Pjrt, Conformance, ::testing::Values(BackendUnderTest{"xla_cpu", xla_cpu}),
                         ::testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Pjrt, Cases,
                         ::testing::Combine(::testing::Values(BackendUnderTest{"xla_cpu", xla_cpu}),
                                            each_group()),
                         name_of_cases);

// All that Levin puts around cuDNN's kernel, with the kernel's definition in its place.
TEST(FlashAttention, GivesWhatAttentionDoes) {
  using namespace conformance;
  const Group group = flash_attention_group();
  for (const Case& tried : group.cases()) {
    const Traced traced(tried);
    const Tensors plain = roots_of(traced, group.mode);
    const Tensors flash = graph::simplify(graph::use_flash_attention(plain));
    for (const auto op : {graph::Op::flash_attention, graph::Op::flash_attention_gradient})
      EXPECT_EQ(std::ranges::count(graph::nodes_behind(flash), op, [](const auto& node) { return node->op; }),
                1);
    const auto expected = evaluate(plain, traced.inputs, traced.input_values);
    const auto actual = Loaded(*xla_cpu(), {traced.inputs, flash}, tried.values).run();
    for (std::size_t i = 0; i < actual.size(); ++i)
      EXPECT_EQ(difference(actual[i], expected[i], group.tolerance), "") << tried.name << ", result " << i;
  }
}

// As a TPU or GPU gets them.
TEST(RoundedProducts, StayWithinWhatTheCheckAllows) {
  using namespace conformance;
  std::int64_t rounded_products = 0;
  for (const Group& group : groups()) {
    if (group.mode != Mode::with_bf16_products) continue;
    for (const Case& tried : group.cases()) {
      const Traced traced(tried);
      const Tensors plain = roots_of(traced, group.mode);
      const Tensors rounded = pjrt::round_products(graph::simplify(graph::decompose(plain)));
      rounded_products += std::ranges::count_if(graph::nodes_behind(rounded), [](const auto& node) {
        return node->op == graph::Op::matmul && node->results[0].dtype == DType::bf16;
      });
      const auto expected = evaluate(plain, traced.inputs, traced.input_values);
      const auto actual = Loaded(*xla_cpu(), {traced.inputs, rounded}, tried.values).run();
      for (std::size_t i = 0; i < actual.size(); ++i) {
        EXPECT_EQ(difference(actual[i], expected[i], group.tolerance_with_rounded_products()), "")
            << tried.name << ", result " << i;
      }
    }
  }
  EXPECT_GT(rounded_products, 0);
}

TEST(Difference, NamesTheElementThatIsFurthestOff) {
  const Array actual(std::vector{1.0F, 2.5F, 4.0F, NAN});
  EXPECT_EQ(conformance::difference(actual, {1, 2.5, 4.01, NAN}, {0.01, 0}), "");
  EXPECT_EQ(conformance::difference(actual, {1.25, 2, 4, NAN}, {}),
            "is 2.5 at 1, and should be within 0 of 2");
  EXPECT_NE(conformance::difference(actual, {1, 2.5, 4, 0}, {1, 1}), "");
}

}  // namespace
}  // namespace levin::testing
