#pragma once

#include <atomic>
#include <chrono>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "pjrt/client/plugin.hpp"

namespace levin::pjrt {

/// One handle for each replica.
using Shards = std::vector<Owned<PJRT_Buffer>>;

/// A plugin's connection to its devices. A TPU allows one for each process, so runs share it.
class Client {
 public:
  struct Device {
    PJRT_Device* handle;
    int host;
    std::int64_t id;
    std::string description;  ///< Its model, and on a TPU its place in the grid.
  };

  /// Connects at the first call for a plugin, whose `client_options` then hold for good: two clients would
  /// each claim a GPU's memory. XLA's CPU plugin has one for each number of devices and threads. A client is
  /// never closed.
  static Client& shared(const BackendSettings& settings);

  const Plugin& plugin() const { return plugin_; }
  PJRT_Client* handle() const { return handle_; }
  const std::string& platform() const { return platform_; }
  const std::string& platform_version() const { return platform_version_; }
  /// Those of all hosts, by host and id, and the number of this host.
  const std::vector<Device>& devices() const { return devices_; }
  int host() const { return host_; }
  bool is_cpu() const { return platform_ == "cpu"; }

  /// Returns at once, and keeps the array until it has been copied.
  Owned<PJRT_Buffer> upload(const Array& array, PJRT_Device* device) const;
  Array download(PJRT_Buffer* buffer, const graph::Type& type) const;

  /// Queues a run, and returns its results. All hosts must give one `fingerprint` for one program.
  std::vector<Shards> launch(PJRT_LoadedExecutable* executable, std::uint32_t fingerprint,
                             std::size_t replicas, std::vector<std::shared_ptr<const Shards>> arguments,
                             std::size_t results);

  /// Waits for the queued runs, and throws the error of one that failed.
  void finish();

  std::optional<std::int64_t> free_memory(PJRT_Device* device) const;

  /// For how long the last thread that began to wait for the devices has been waiting, if it still is.
  std::chrono::steady_clock::duration time_waited() const;

 private:
  class Wait;

  struct QueuedRun {
    // A plugin may hold up whoever destroys the handle of an argument, until the run is done.
    std::vector<std::shared_ptr<const Shards>> arguments;
    std::vector<Owned<PJRT_Event>> done;
  };

  Client(const Plugin& plugin, const Options& options, std::shared_ptr<workers::Network> network);

  void wait_until_queued(std::size_t runs);

  const Plugin& plugin_;
  std::shared_ptr<workers::Network> network_;
  PJRT_Client* handle_;
  std::string platform_;
  std::string platform_version_;
  std::vector<Device> devices_;
  int host_ = 0;

  // Also gives all devices their runs in one order, without which two collectives could wait for each other.
  std::mutex queue_mutex_;
  std::deque<QueuedRun> queue_;
  std::map<std::uint32_t, std::uint32_t> launches_;  // By fingerprint.

  mutable std::atomic<std::chrono::steady_clock::time_point> waiting_since_;
};

}  // namespace levin::pjrt
