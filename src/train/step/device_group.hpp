#pragma once

#include <cstdint>
#include <map>
#include <memory>

#include "graph/backend.hpp"
#include "workers/group.hpp"

namespace levin::train {

/// The hosts of a back end that found each other by itself, as on a TPU pod. They have no other connection,
/// so their messages go through the devices, and each waits for the programs that were queued before it.
class DeviceGroup final : public workers::Group {
 public:
  explicit DeviceGroup(graph::Backend& backend) : backend_(backend) {}

  int rank() const override { return backend_.traits().host; }
  int size() const override { return backend_.traits().hosts; }
  std::vector<std::string> gather(const std::string& own, workers::Patience patience) override;

 private:
  std::vector<std::string> exchange(std::string_view part, std::int64_t length);

  graph::Backend& backend_;
  std::map<std::int64_t, std::unique_ptr<graph::Executable>> programs_;
};

}  // namespace levin::train
