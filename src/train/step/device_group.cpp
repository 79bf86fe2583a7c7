#include "train/step/device_group.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>

#include "core/machine.hpp"
#include "graph/internal_ops.hpp"

namespace levin::train {

DeviceGroup::DeviceGroup(graph::Backend& backend, std::chrono::seconds timeout,
                         const std::filesystem::path& folder)
    : backend_(backend) {
  devices::Pod pod{folder, std::vector<std::string>(size()), rank()};
  for (int host = 0; host < size(); ++host) pod.names[host] = fmt::format("host {}", host);
  watchdog_ = watch(timeout, pod);
  const std::vector<std::string> names = gather(host_name(), workers::Patience::generous);
  for (int host = 0; host < size(); ++host) pod.names[host] += fmt::format(" ({})", names[host]);
  watchdog_ = watch(timeout, pod);
}

std::jthread DeviceGroup::watch(std::chrono::seconds timeout, devices::Pod pod) {
  if (timeout.count() <= 0) return {};
  return devices::start_watchdog([this, timeout, pod = std::move(pod)](const std::stop_token& stop) {
    // A host that is busy cannot be told from one that is dead, so no wait is endless.
    const std::chrono::seconds limit =
        timeout *
        (patience_ == workers::Patience::limited ? 1 : static_cast<int>(workers::Patience::generous));
    if (backend_.time_waited() < limit) return std::string();
    const std::string missing = pod.call_roll(limit, stop);
    if (backend_.time_waited() < limit) return std::string();
    return fmt::format("{} waited {} s for {}, so the job ends. `Workers::timeout` allows it longer",
                       pod.names[pod.own], limit.count(),
                       missing.empty() ? "the other hosts or the chips" : missing);
  });
}

std::vector<std::string> DeviceGroup::gather(const std::string& own, workers::Patience patience) {
  constexpr std::int64_t kFirstRoundBytes = 1024;
  patience_ = patience;
  std::vector<std::string> all = workers::gather_in_two_rounds(
      own, kFirstRoundBytes,
      [this](std::string_view part, std::int64_t length) { return exchange(part, length); });
  patience_ = workers::Patience::limited;
  return all;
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
