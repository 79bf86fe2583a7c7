#pragma once

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "core/files.hpp"
#include "formats/json.hpp"
#include "formats/table_layout.hpp"
#include "support/process.hpp"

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

/// One for each row, finite or not.
inline std::vector<double> logged_losses(const std::filesystem::path& run) {
  const Words lines = formats::split_plainly(read_file(run / "metrics.csv"), '\n');
  std::vector<double> losses;
  for (std::size_t i = 1; i + 1 < lines.size(); ++i)
    losses.push_back(std::stod(formats::split_plainly(lines[i], ',').at(1)));
  return losses;
}

}  // namespace levin::testing
