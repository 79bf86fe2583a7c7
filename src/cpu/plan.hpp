#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cpu/kernel.hpp"
#include "cpu/packed_weight.hpp"
#include "graph/program.hpp"
#include "workers/mpi.hpp"

namespace levin::cpu {

struct Location {
  enum class Space : std::uint8_t { arena, input, literal, packed };

  Space space = Space::arena;
  /// An offset in the arena, or the index of an input, a literal or a packed weight.
  std::int64_t index = 0;
};

struct KernelLaunch {
  std::string name;
  Kernel kernel;
  std::vector<Location> reads;
  std::vector<Location> writes;
  Location shared_scratch;

  /// How many of the run's collectives must be done before the kernel runs.
  std::size_t collectives_needed = 0;
  /// What is started on its result after it has run.
  std::optional<workers::Collective> collective;
  std::int64_t collective_count = 0;
};

/// A program as a list of kernels, with a place for every value.
struct ExecutionPlan {
  std::vector<graph::Type> input_types;
  std::vector<graph::Type> output_types;
  std::vector<Array> literals;
  std::vector<PackedInput> packed;
  std::vector<KernelLaunch> launches;
  std::vector<Location> outputs;

  /// Where each update is after the last launch: mostly in its input already.
  struct Update {
    int input = 0;
    Location value;
  };
  std::vector<Update> updates;

  /// The arena starts with each thread's scratch space, which so stays in that thread's cache.
  std::int64_t thread_scratch = 0;
  std::int64_t arena_size = 0;
};

ExecutionPlan make_plan(const graph::Program& program, int threads, int replica = 0, int replicas = 1);

}  // namespace levin::cpu
