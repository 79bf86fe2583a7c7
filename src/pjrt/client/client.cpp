#include "pjrt/client/client.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <tuple>

#include "core/fail.hpp"
#include "levin/environment.hpp"
#include "pjrt/client/compile.hpp"
#include "pjrt/client/key_values.hpp"

namespace levin::pjrt {
namespace {

using Clock = std::chrono::steady_clock;

// Enough that a device never waits for the host, and few enough that a request to stop is soon met.
constexpr std::size_t kMostQueuedRuns = 3;

PJRT_Buffer_Type buffer_type(DType dtype) {
  switch (dtype) {
    case DType::f32: return PJRT_Buffer_Type_F32;
    case DType::bf16: return PJRT_Buffer_Type_BF16;
    case DType::f16: return PJRT_Buffer_Type_F16;
    case DType::i32: return PJRT_Buffer_Type_S32;
    case DType::u32: return PJRT_Buffer_Type_U32;
    case DType::boolean: break;
  }
  return PJRT_Buffer_Type_PRED;
}

PJRT_Client* create_client(const Plugin& plugin, const Options& options, workers::Network* network) {
  const auto values = named_values(options);
  PJRT_Client_Create_Args args{.create_options = values.data(), .num_options = values.size()};
  if (network != nullptr) serve_key_values(*network, args);
  return plugin.call("open the devices", &PJRT_Api::PJRT_Client_Create, args).client;
}

Client::Device describe(const Plugin& plugin, PJRT_Device* device) {
  constexpr std::string_view kTask = "describe a device";
  auto* description =
      plugin.call(kTask, &PJRT_Api::PJRT_Device_GetDescription, {.device = device}).device_description;
  const auto place =
      plugin.call(kTask, &PJRT_Api::PJRT_DeviceDescription_ProcessIndex, {.device_description = description});
  const auto kind =
      plugin.call(kTask, &PJRT_Api::PJRT_DeviceDescription_Kind, {.device_description = description});
  const auto details =
      plugin.call(kTask, &PJRT_Api::PJRT_DeviceDescription_DebugString, {.device_description = description});
  return {device, place.process_index, device_id(plugin, description),
          std::string(kind.device_kind, kind.device_kind_size)
              .append(details.debug_string, details.debug_string_size)};
}

// Keeps an array's memory alive until `copied` fires. An error in the copy shows when the buffer is used.
void keep_until(const Plugin& plugin, const Owned<PJRT_Event>& copied, const Array& array) {
  struct Kept {
    const Plugin* plugin;
    Array array;
  };
  const auto release = [](PJRT_Error* error, void* argument) {
    const std::unique_ptr<Kept> kept(static_cast<Kept*>(argument));
    kept->plugin->discard(error);
  };
  PJRT_Event_OnReady_Args args{
      .event = copied.get(), .callback = release, .user_arg = new Kept{&plugin, array}};
  if (plugin.try_call(&PJRT_Api::PJRT_Event_OnReady, args)) return;
  release(nullptr, args.user_arg);
  plugin.await("copy an array to the device", copied);
}

}  // namespace

class Client::Wait {
 public:
  explicit Wait(const Client& client) : since_(client.waiting_since_) { since_ = Clock::now(); }
  ~Wait() { since_ = Clock::time_point(); }
  Wait(const Wait&) = delete;
  Wait& operator=(const Wait&) = delete;

 private:
  std::atomic<Clock::time_point>& since_;
};

Clock::duration Client::time_waited() const {
  const Clock::time_point since = waiting_since_;
  return since == Clock::time_point() ? Clock::duration() : Clock::now() - since;
}

Client& Client::shared(const BackendSettings& settings) {
  static std::mutex mutex;
  static auto& clients = *new std::map<std::tuple<const Plugin*, int, int>, std::unique_ptr<Client>>;

  const Plugin& plugin = Plugin::load(settings.plugin);
  const std::scoped_lock lock(mutex);
  const auto connect = [&](const Options& options, int cpu_devices, int threads) -> Client& {
    auto& client = clients[{&plugin, cpu_devices, threads}];
    if (client && settings.network && !client->network_)
      refuse(
          "this process has opened its devices without the workers; let the first run on them be a shared "
          "one");
    if (client) return *client;
    Options all = options;
    all.insert(settings.network_options.begin(), settings.network_options.end());
    client.reset(new Client(plugin, all, settings.network));
    return *client;
  };
  // Only a client can tell what a plugin drives, and XLA's CPU plugin may be standing in for another.
  if (Client& client = connect(settings.client_options, 0, 0); !client.is_cpu()) return client;
  const ScopedEnvironment pool_size("PJRT_NPROC", std::to_string(settings.cpu_threads));
  return connect({{"cpu_device_count", std::int64_t{settings.cpu_devices}}}, settings.cpu_devices,
                 settings.cpu_threads);
}

Client::Client(const Plugin& plugin, const Options& options, std::shared_ptr<workers::Network> network)
    : plugin_(plugin), network_(std::move(network)), handle_(create_client(plugin, options, network_.get())) {
  const auto name =
      plugin.call("name the platform", &PJRT_Api::PJRT_Client_PlatformName, {.client = handle_});
  platform_.assign(name.platform_name, name.platform_name_size);
  const auto version =
      plugin.call("name the platform", &PJRT_Api::PJRT_Client_PlatformVersion, {.client = handle_});
  platform_version_.assign(version.platform_version, version.platform_version_size);
  constexpr std::string_view kTask = "list the devices";
  host_ = plugin.call(kTask, &PJRT_Api::PJRT_Client_ProcessIndex, {.client = handle_}).process_index;
  const auto all = plugin.call(kTask, &PJRT_Api::PJRT_Client_Devices, {.client = handle_});
  for (PJRT_Device* device : std::span(all.devices, all.num_devices))
    devices_.push_back(describe(plugin, device));
  std::ranges::sort(devices_, {}, [](const Device& device) { return std::pair(device.host, device.id); });
  if (std::ranges::count(devices_, host_, &Device::host) == 0)
    fail("the {} plugin found no device", platform_);
}

Owned<PJRT_Buffer> Client::upload(const Array& array, PJRT_Device* device) const {
  const auto made =
      plugin_.call("copy an array to the device", &PJRT_Api::PJRT_Client_BufferFromHostBuffer,
                   {.client = handle_,
                    .data = array.bytes().data(),
                    .type = buffer_type(array.dtype()),
                    .dims = array.shape().data(),
                    .num_dims = array.shape().size(),
                    .host_buffer_semantics = PJRT_HostBufferSemantics_kImmutableUntilTransferCompletes,
                    .device = device});
  auto buffer = plugin_.own(made.buffer);
  if (const auto copied = plugin_.own(made.done_with_host_buffer)) keep_until(plugin_, copied, array);
  return buffer;
}

Array Client::download(PJRT_Buffer* buffer, const graph::Type& type) const {
  Array array(type.dtype, type.shape);
  if (array.size() == 0) return array;
  // A TPU keeps axes in the order that suits it, so row-major must be asked for.
  std::vector<std::int64_t> minor_to_major(type.shape.size());
  std::iota(minor_to_major.rbegin(), minor_to_major.rend(), 0);
  Padded layout(PJRT_Buffer_MemoryLayout{.tiled = {.struct_size = PJRT_Buffer_MemoryLayout_Tiled_STRUCT_SIZE,
                                                   .minor_to_major = minor_to_major.data(),
                                                   .minor_to_major_size = minor_to_major.size()},
                                         .type = PJRT_Buffer_MemoryLayout_Type_Tiled});
  const auto bytes = array.mutable_bytes();
  constexpr std::string_view kTask = "read a result from the device";
  const Wait wait(*this);
  const auto copy = plugin_.call(
      kTask, &PJRT_Api::PJRT_Buffer_ToHostBuffer,
      {.src = buffer, .host_layout = &layout.fields, .dst = bytes.data(), .dst_size = bytes.size()});
  plugin_.await(kTask, plugin_.own(copy.event));
  return array;
}

std::vector<Shards> Client::launch(PJRT_LoadedExecutable* executable, std::uint32_t fingerprint,
                                   std::size_t replicas, std::vector<std::shared_ptr<const Shards>> arguments,
                                   std::size_t results) {
  std::vector<std::vector<PJRT_Buffer*>> inputs(replicas);
  std::vector<std::vector<PJRT_Buffer*>> outputs(replicas, std::vector<PJRT_Buffer*>(results));
  std::vector<PJRT_Buffer* const*> argument_lists(replicas);
  std::vector<PJRT_Buffer**> output_lists(replicas);
  for (std::size_t replica = 0; replica < replicas; ++replica) {
    for (const auto& argument : arguments) inputs[replica].push_back(argument->at(replica).get());
    argument_lists[replica] = inputs[replica].data();
    output_lists[replica] = outputs[replica].data();
  }
  std::vector<PJRT_Event*> done(replicas);
  Padded options(PJRT_ExecuteOptions{});

  const std::scoped_lock lock(queue_mutex_);
  const Wait wait(*this);
  wait_until_queued(kMostQueuedRuns - 1);
  // libtpu matches the hosts' runs by this. For 0 it would count all of a process's runs, so one that only
  // this host makes would put it out of step for good.
  options.fields.launch_id = static_cast<int>(std::max(fingerprint + launches_[fingerprint]++, 1U));
  plugin_.call("run a program", &PJRT_Api::PJRT_LoadedExecutable_Execute,
               {.executable = executable,
                .options = &options.fields,
                .argument_lists = argument_lists.data(),
                .num_devices = replicas,
                .num_args = arguments.size(),
                .output_lists = output_lists.data(),
                .device_complete_events = done.data()});
  queue_.push_back({std::move(arguments)});
  std::vector<Shards> shards(results);
  for (std::size_t replica = 0; replica < replicas; ++replica) {
    queue_.back().done.push_back(plugin_.own(done[replica]));
    for (std::size_t i = 0; i < results; ++i) shards[i].push_back(plugin_.own(outputs[replica][i]));
  }
  return shards;
}

void Client::finish() {
  const std::scoped_lock lock(queue_mutex_);
  const Wait wait(*this);
  wait_until_queued(0);
}

void Client::wait_until_queued(std::size_t runs) {
  try {
    for (; queue_.size() > runs; queue_.pop_front()) {
      for (const auto& event : queue_.front().done) plugin_.await("run a program", event);
    }
  } catch (const Error&) {
    queue_.clear();  // The runs after it fail too, and must not be blamed on the client's next user.
    throw;
  }
}

std::optional<std::int64_t> Client::free_memory(PJRT_Device* device) const {
  PJRT_Device_MemoryStats_Args stats{.device = device};
  if (!plugin_.try_call(&PJRT_Api::PJRT_Device_MemoryStats, stats) || !stats.bytes_limit_is_set) return {};
  return stats.bytes_limit - stats.bytes_in_use;
}

}  // namespace levin::pjrt
