#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>

#include "devices/watchdog.hpp"
#include "graph/backend.hpp"
#include "workers/group.hpp"

namespace levin::train {

/// The hosts of a back end that found each other by itself, as on a TPU pod. They have no other connection,
/// so their messages go through the devices, and each waits for the programs that were queued before it.
class DeviceGroup final : public workers::Group {
 public:
  /// With a `timeout`, a longer wait for the devices ends the process. `folder` serves to find out whose
  /// fault that is.
  explicit DeviceGroup(graph::Backend& backend, std::chrono::seconds timeout = {},
                       const std::filesystem::path& folder = {});

  int rank() const override { return backend_.traits().host; }
  int size() const override { return backend_.traits().hosts; }
  std::vector<std::string> gather(const std::string& own, workers::Patience patience) override;

 private:
  std::vector<std::string> exchange(std::string_view part, std::int64_t length);
  std::jthread watch(std::chrono::seconds timeout, devices::Pod pod);

  graph::Backend& backend_;
  std::map<std::int64_t, std::unique_ptr<graph::Executable>> programs_;
  std::atomic<workers::Patience> patience_ = workers::Patience::limited;
  std::jthread watchdog_;
};

}  // namespace levin::train
