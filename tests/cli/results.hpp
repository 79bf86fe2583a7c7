#pragma once

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "formats/json.hpp"
#include "support/process.hpp"
#include "train/files/logs.hpp"

/// Making the command's arguments, and reading what it leaves.
namespace levin::testing {

using Words = std::vector<std::string>;

inline Words operator+(Words words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

/// Of a call with `--json` that should have succeeded.
inline formats::JsonObject json_of(const Outcome& outcome) {
  EXPECT_EQ(outcome.status, 0) << outcome;
  return formats::JsonObject::parse(outcome.out, "the result");
}

/// The message of a call that should have been refused.
inline std::string refusal_in(const Outcome& outcome) {
  EXPECT_EQ(outcome.status, 2) << outcome;
  EXPECT_EQ(outcome.out, "");
  return outcome.err;
}

inline double metric(const formats::JsonObject& result, const std::string& name) {
  return result.get<formats::JsonObject>("metrics").get<double>(name);
}

inline std::vector<double> logged_losses(const std::filesystem::path& run) {
  const train::Curve curve = train::read_curves(run).at("loss");
  std::vector<double> losses(curve.size());
  std::ranges::transform(curve, losses.begin(), &train::Point::value);
  return losses;
}

}  // namespace levin::testing
