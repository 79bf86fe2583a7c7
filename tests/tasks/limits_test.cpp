// Limits on what only a C++ caller can give. cli/limits_test.cpp has those on files.

#include <gmock/gmock.h>

#include "levin/tasks/pretraining.hpp"
#include "support/errors.hpp"

namespace levin::testing {
namespace {

using ::testing::HasSubstr;

std::string refusal(const std::function<void()>& action) { return error_from<InputError>(action); }

TEST(Limits, OfModels) {
  EXPECT_THAT(refusal([] { Vocabulary({std::string(5000, 'a')}); }), HasSubstr("over 4096 bytes"));
  EXPECT_THAT(refusal([] { models::Config{.layers = 5000}.check(); }), HasSubstr("from 1 to 1024"));
  EXPECT_THAT(refusal([] { models::Config{.initializer_range = 1e300}.check(); }), HasSubstr("from 0 to 1"));
  EXPECT_THAT(refusal([] { tasks::ExampleOptions{.sequence_length = 1 << 30}.check(); }),
              HasSubstr("at most 65536"));
}

TEST(Limits, TheRecipeIsNotTakenFromTheTrainersOptions) {
  EXPECT_THAT(refusal([] { tasks::pretrain({.training = {.trainer = {.max_steps = 3}}}); }),
              HasSubstr("in `recipe`"));
}

}  // namespace
}  // namespace levin::testing
