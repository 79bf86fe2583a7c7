#pragma once

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

namespace levin::testing {

/// What the plugin "traces" saw of a run, which counts from 1: "queue", "done", the "read" of a result, and
/// the "drop" of an argument that may still be in use, for which XLA's CPU plugin waits.
struct TracedCall {
  std::int64_t microseconds = 0;
  std::string event;
  std::int64_t run = 0;
  std::int64_t launch_id = 0;
};

inline std::vector<TracedCall> read_trace(std::filesystem::path plugin) {
  std::ifstream file(plugin.replace_extension("trace"));
  std::vector<TracedCall> calls;
  for (TracedCall call; file >> call.microseconds >> call.event >> call.run >> call.launch_id;)
    calls.push_back(call);
  return calls;
}

}  // namespace levin::testing
