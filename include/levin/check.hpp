#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "levin/run.hpp"

#pragma GCC visibility push(default)

namespace levin {

struct CheckResult {
  std::string name;
  bool passed = false;
  std::string detail;  ///< What was found, or what went wrong.
  double seconds = 0;
};

struct CheckOptions {
  /// Its compile cache is not used.
  RunOptions run;

  /// A JSON file that is fit to publish: it names no user, host, address or folder. It is written before each
  /// check, so after a crash it tells which one was under way. Empty writes none.
  std::filesystem::path report;

  std::function<void(const CheckResult&)> on_result;
};

/// Tries the device that a run would take: each operation against a reference, some steps against the CPU, a
/// stop and a resume, and the time of a step. A failure is a result, and only a wrong request throws.
std::vector<CheckResult> check_device(const CheckOptions& options = {});

}  // namespace levin

#pragma GCC visibility pop
