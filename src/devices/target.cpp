#include "devices/target.hpp"

#include <algorithm>
#include <array>

#include "core/environment.hpp"
#include "core/fail.hpp"
#include "devices/cuda.hpp"
#include "devices/listing.hpp"
#include "devices/plugins.hpp"
#include "devices/tpu.hpp"

namespace levin::devices {
namespace {

constexpr std::int64_t kMiB = std::int64_t{1} << 20;
constexpr int kMostChips = 16384;
constexpr std::string_view kCudnnVersion = "dnn_version: '9.12.0'";

// The memory is what libtpu's compiler says that a program may use.
struct TpuSpec {
  std::string_view name;
  std::string_view libtpu_name;
  std::int64_t mebibytes;
  bool is_torus;  // These have grids of three axes, and two cores to a chip that act as one device.
};

constexpr std::array<TpuSpec, 4> kTpus{{{"v4", "v4", 31488, true},
                                        {"v5p", "v5", 98028, true},
                                        {"v5e", "v5e", 16128, false},
                                        {"v6e", "v6e", 31990, false}}};

struct GpuSpec {
  std::string_view name;
  int generation;
  int cores;
  std::int64_t mebibytes;
  int gigabytes_a_second;
  int cache_mebibytes;
  int shared_kibibytes;
};

constexpr std::array<GpuSpec, 3> kGpus{{{"a100", 8, 108, 81000, 2039, 40, 164},
                                        {"h100", 9, 132, 81000, 3352, 50, 228},
                                        {"h200", 9, 132, 143000, 4800, 50, 228}}};

[[noreturn]] void refuse_target(const std::string& text) {
  refuse(
      "'{}' is not a target. Use tpu:v4 or tpu:v5p with a grid such as :2x2x1, tpu:v5e or tpu:v6e with one "
      "such "
      "as :2x4, or gpu:a100, gpu:h100 or gpu:h200 with a count such as :8",
      text);
}

// Empty unless `text` is `axes` sizes with an x between each two.
Shape parse_grid(const std::string& text, std::size_t axes) {
  Shape grid;
  std::int64_t chips = 1;
  for (const auto& size : split_list(text, 'x')) {
    grid.push_back(parse_index(size).value_or(0));
    chips *= grid.back();
    if (chips < 1 || chips > kMostChips) return {};
  }
  return grid.size() == axes && !text.ends_with('x') ? grid : Shape();
}

Target tpu_target(const TpuSpec& tpu, const std::string& grid_text, const Shape& grid) {
  const Shape host{std::min<std::int64_t>(grid[0], 2), std::min<std::int64_t>(grid[1], 2), 1};
  return {.kind = AcceleratorKind::tpu,
          .memory = tpu.mebibytes * kMiB,
          .topology = {.name = fmt::format("{}:{}", tpu.libtpu_name, grid_text),
                       .options = {{"chip_config_name", std::string(tpu.is_torus ? "megacore" : "default")},
                                   {"chips_per_host_bounds", host},
                                   {"num_slices", std::int64_t{1}}}}};
}

// XLA's GpuTargetConfigProto, as text.
std::string describe(const GpuSpec& gpu) {
  return fmt::format(
      "platform_name: 'CUDA' device_description_str: '{}' "
      "dnn_version_info {{ major: 9 minor: 12 }} runtime_version {{ major: 13 }} "
      "gpu_device_info {{ {} cuda_compute_capability {{ major: {} }} core_count: {} "
      "fpus_per_core: {} "
      "clock_rate_ghz: {} device_memory_size: {} memory_bandwidth: {}000000000 l2_cache_size: {} "
      "shared_memory_per_core: {} shared_memory_per_block_optin: {} shared_memory_per_block: 49152 "
      "threads_per_warp: 32 threads_per_block_limit: 1024 threads_per_core_limit: 2048 "
      "registers_per_core_limit: 65536 registers_per_block_limit: 65536 "
      "block_dim_limit_x: 2147483647 block_dim_limit_y: 65535 block_dim_limit_z: 65535 }}",
      gpu.name, kCudnnVersion, gpu.generation, gpu.cores, gpu.generation == 8 ? 64 : 128,
      gpu.generation == 8 ? 1.41 : 1.98, gpu.mebibytes * kMiB, gpu.gigabytes_a_second,
      gpu.cache_mebibytes * kMiB, gpu.shared_kibibytes * 1024, (gpu.shared_kibibytes - 1) * 1024);
}

Target gpu_target(const GpuSpec& gpu, std::int64_t count) {
  return {.kind = AcceleratorKind::gpu,
          .memory = static_cast<std::int64_t>(static_cast<double>(gpu.mebibytes * kMiB) * gpu_memory_share()),
          .topology = {
              .options = {{"target_config", describe(gpu)}, {"topology", fmt::format("1x1x{}", count)}}}};
}

}  // namespace

Target parse_target(const std::string& text) {
  const auto parts = split_list(text, ':');
  if (parts.size() < 2 || parts.size() > 3) refuse_target(text);
  const auto* tpu = std::ranges::find(kTpus, parts[1], &TpuSpec::name);
  if (parts[0] == "tpu" && tpu != kTpus.end()) {
    const std::string grid_text = parts.size() == 3 ? parts[2] : tpu->is_torus ? "2x2x1" : "2x2";
    const Shape grid = parse_grid(grid_text, tpu->is_torus ? 3 : 2);
    if (!grid.empty()) return tpu_target(*tpu, grid_text, grid);
  }
  const auto* gpu = std::ranges::find(kGpus, parts[1], &GpuSpec::name);
  if (parts[0] == "gpu" && gpu != kGpus.end()) {
    const Shape count = parse_grid(parts.size() == 3 ? parts[2] : "1", 1);
    if (!count.empty()) return gpu_target(*gpu, count[0]);
  }
  refuse_target(text);
}

TargetCompiler::TargetCompiler(const Target& target, const Accelerator& accelerator) {
  pjrt::Topology topology = target.topology;
  topology.plugin = accelerator.plugin.empty() ? find_any_plugin(target.kind) : accelerator.plugin;
  if (topology.plugin.empty()) fail("cannot compile for the target: {}", missing_plugin(target.kind));
  topology.compiler_flags = compiler_flags(topology.plugin, accelerator.deterministic);
  topology.tries_cudnn = tries_cudnn(topology.plugin);
  load_cuda_libraries(topology.plugin);  // Without them, the compiler does without cuDNN.
  if (target.kind == AcceleratorKind::tpu) add_libtpu_flags(topology.plugin, environment_);
  quieten_plugins(environment_);
  environment_.emplace_back("TPU_SKIP_MDS_QUERY", "1");
  // Without the metadata server, libtpu logs an error unless it is told that it is alone.
  hold_default(environment_, "TPU_WORKER_HOSTNAMES", "localhost");
  hold_default(environment_, "TPU_WORKER_ID", "0");
  // Else libtpu takes the machine's one TPU lock until the process ends, though it only compiles.
  environment_.emplace_back("ALLOW_MULTIPLE_LIBTPU_LOAD", "1");
  try {
    compiler_ = pjrt::make_compiler(topology);
  } catch (const Error&) {
    if (target.kind != AcceleratorKind::gpu) throw;
    // An older plugin lacks the field.
    auto& description = std::get<std::string>(topology.options.at("target_config"));
    description.erase(description.find(kCudnnVersion), kCudnnVersion.size());
    compiler_ = pjrt::make_compiler(topology);
  }
}

}  // namespace levin::devices
