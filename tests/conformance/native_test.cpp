#include "conformance/suite.hpp"
#include "cpu/backend.hpp"
#include "cpu/simd/targets.hpp"

// After targets.hpp, which narrows the choice.
#include <hwy/targets.h>

namespace levin::testing {
namespace {

// The kernels keep to `target` while the back end lives.
BackendUnderTest native(std::int64_t target, int threads) {
  return {hwy::TargetName(target) + std::string("_threads") + std::to_string(threads), [=] {
            hwy::SetSupportedTargetsForTest(target);
            return std::shared_ptr<graph::Backend>(cpu::make_backend(threads).release(),
                                                   [](graph::Backend* backend) {
                                                     delete backend;
                                                     hwy::SetSupportedTargetsForTest(0);
                                                   });
          }};
}

std::vector<BackendUnderTest> each_instruction_set() {
  const auto targets = hwy::SupportedAndGeneratedTargets();
  std::vector backends{native(targets.front(), 1)};
  for (const std::int64_t target : targets) backends.push_back(native(target, 3));
  return backends;
}

INSTANTIATE_TEST_SUITE_P(Native, Conformance, ::testing::ValuesIn(each_instruction_set()),
                         ::testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Native, Cases,
                         ::testing::Combine(::testing::ValuesIn(each_instruction_set()), each_group()),
                         name_of_cases);

}  // namespace
}  // namespace levin::testing
