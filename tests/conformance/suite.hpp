#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <memory>
#include <string>
#include <tuple>

#include "graph/backend.hpp"

namespace levin::testing {

struct BackendUnderTest {
  std::string name;
  /// Makes a back end with one replica.
  std::function<std::shared_ptr<graph::Backend>()> make;

  friend std::ostream& operator<<(std::ostream& out, const BackendUnderTest& backend) {
    return out << backend.name;
  }
};

/// Instantiate this for a back end, with `::testing::PrintToStringParamName()`.
class Conformance : public ::testing::TestWithParam<BackendUnderTest> {};

/// And this, combined with `each_group()`, with `name_of_cases`.
class Cases : public ::testing::TestWithParam<std::tuple<BackendUnderTest, std::size_t>> {};

::testing::internal::ParamGenerator<std::size_t> each_group();
std::string name_of_cases(const ::testing::TestParamInfo<Cases::ParamType>& info);

}  // namespace levin::testing
