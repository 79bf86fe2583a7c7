#include "train/files/differences.hpp"

#include <gmock/gmock.h>

namespace levin::train {
namespace {

bool differ(const Settings::mapped_type& then, const Settings::mapped_type& now) {
  return !changes({{"setting", then}}, {{"setting", now}}).empty();
}

TEST(Differences, AreThoseOfValuesAndNotOfSpellings) {
  EXPECT_FALSE(differ(std::int64_t{1}, 1.0));
  EXPECT_FALSE(differ("Adam(learning_rate=0.00001, beta1=0.90)", "Adam(learning_rate=1e-05, beta1=0.9)"));
  EXPECT_FALSE(differ("head: rate x 10", "head: rate x 10.000000"));
  EXPECT_TRUE(differ(0.1, 0.1 + 1e-16));
  EXPECT_TRUE(differ("Adam(learning_rate=1e-05)", "Adam(learning_rate=1e-06)"));
  EXPECT_TRUE(differ("layer.1: rate x 2", "layer.10: rate x 2"));
}

TEST(Differences, LongNumbersAndHashesThatLookLikeThemAreExact) {
  EXPECT_TRUE(differ(std::int64_t{1} << 60, (std::int64_t{1} << 60) + 1));
  EXPECT_TRUE(differ("hash 00000000000001e1", "hash 0000000000000010"));
}

TEST(Differences, NameASettingAsTheApplicationAsks) {
  const RunDescription then{.application = {.fixed = {{"k", std::int64_t{1}}}}};
  const RunDescription now{.application = {.fixed = {{"k", std::int64_t{2}}}, .names = {{"k", "the size"}}}};
  EXPECT_THAT(differences(then, now), ::testing::ElementsAre("the size was 1; now it is 2"));
}

}  // namespace
}  // namespace levin::train
