#include "train/step/device_group.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "graph/internal_ops.hpp"

namespace levin::train {

std::vector<std::string> DeviceGroup::gather(const std::string& own, workers::Patience /*patience*/) {
  constexpr std::int64_t kFirstRoundBytes = 1024;
  return workers::gather_in_two_rounds(
      own, kFirstRoundBytes,
      [this](std::string_view part, std::int64_t length) { return exchange(part, length); });
}

// Collectives take floats, so each byte becomes one. Widths are powers of two, so that few programs compile.
std::vector<std::string> DeviceGroup::exchange(std::string_view part, std::int64_t length) {
  const graph::BackendTraits& traits = backend_.traits();
  const auto width = static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(length)));
  Array row(DType::f32, {1, width});
  std::ranges::transform(part, row.mutable_values<float>().begin(), [](unsigned char byte) { return byte; });
  auto& program = programs_[width];
  if (!program) {
    const Tensor input = graph::input("message", {row.dtype(), row.shape()});
    program = backend_.compile({{input}, {graph::all_gather(input, traits.replicas)}});
  }
  const graph::BufferPtr buffer = backend_.upload({&row, 1});
  const Array rows = backend_.download(*program->run(std::array{buffer.get()}, {}).front(), 0);

  std::vector<std::string> parts(size(), std::string(length, '\0'));
  for (int host = 0; host < size(); ++host) {
    std::ranges::transform(rows.values<float>().subspan(width * host * traits.local_replicas(), length),
                           parts[host].begin(),
                           [](float byte) { return static_cast<char>(static_cast<int>(byte)); });
  }
  return parts;
}

}  // namespace levin::train
