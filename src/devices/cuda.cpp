#include "devices/cuda.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "core/environment.hpp"
#include "core/fail.hpp"
#include "core/machine.hpp"
#include "core/shared_library.hpp"
#include "devices/hardware.hpp"
#include "devices/plugins.hpp"

namespace levin::devices {
namespace {

namespace fs = std::filesystem;

// CUDA and NCCL need the rest.
constexpr float kUsualMemoryShare = 0.9F;

// The version of a library's interface where that is CUDA's own.
constexpr int kAsCuda = 0;

struct Library {
  std::string_view name;
  std::string_view package;  // Its folder in `nvidia`. CUDA 13 has one folder for all that share its version.
  int version = kAsCuda;
  bool is_needed = false;
};

// Each comes after those that it uses. cuDNN builds its kernels for attention with NVRTC.
constexpr std::array kLibraries{Library{"cudart", "cuda_runtime", kAsCuda, true},
                                Library{"nvJitLink", "nvjitlink"},
                                Library{"nvrtc", "cuda_nvrtc"},
                                Library{"cublasLt", "cublas"},
                                Library{"cublas", "cublas", kAsCuda, true},
                                Library{"nccl", "nccl", 2},
                                Library{"cudnn", "cudnn", 9, true}};

// pip's copy comes before the system's, as under JAX. That of another Python environment comes last, because
// it may be older than the system's.
void* load(const Library& library, int cuda, const fs::path& plugin) {
  const fs::path name =
      fmt::format("lib{}.so.{}", library.name, library.version == kAsCuda ? cuda : library.version);
  const fs::path file = fs::path("nvidia") /
                        (library.version == kAsCuda && cuda == 13 ? "cu13" : library.package) / "lib" / name;
  Paths places{packages_beside(plugin) / file};
  for (const fs::path& folder : python_path()) places.push_back(folder / file);
  places.push_back(name);
  for (const fs::path& folder : package_folders()) places.push_back(folder / file);
  // By its name the plugin gets the copy that was loaded first, which may be PyTorch's.
  return std::ranges::any_of(places, load_library) ? load_library(name) : nullptr;
}

// CUDA's own number is 1,000 x major + 10 x minor.
int runtime_version(void* library) {
  const auto get = reinterpret_cast<int (*)(int*)>(find_function(library, "cudaRuntimeGetVersion"));
  int number = 0;
  return get != nullptr && get(&number) == 0 ? number * 10 : 0;
}

int cublas_version(void* library) {
  const auto get = reinterpret_cast<int (*)(int, int*)>(find_function(library, "cublasGetProperty"));
  int version = 0;
  for (const int property : {0, 1, 2}) {  // The major version, the minor one and the patch.
    int part = 0;
    if (get == nullptr || get(property, &part) != 0) return 0;
    version = 100 * version + part;
  }
  return version;
}

int cudnn_version(void* library) {
  const auto get = reinterpret_cast<std::size_t (*)()>(find_function(library, "cudnnGetVersion"));
  return get == nullptr ? 0 : static_cast<int>(get());
}

std::string dotted(int version) {
  return fmt::format("{}.{}.{}", version / 10'000, version / 100 % 100, version % 100);
}

}  // namespace

CudaVersions load_cuda_libraries(const fs::path& plugin) {
  if (!is_cuda_plugin(plugin)) return {};
  const fs::path package = fs::canonical(plugin).parent_path().filename();
  if (package != "xla_cuda12" && package != "xla_cuda13") return {};
  const int cuda = package == "xla_cuda12" ? 12 : 13;
  CudaVersions versions;
  for (const Library& library : kLibraries) {
    void* loaded = load(library, cuda, plugin);
    if (loaded == nullptr && library.is_needed && versions.missing.empty()) {
      versions.missing = fmt::format(
          "the GPU's plugin needs NVIDIA's lib{}, which is not installed. Run `pip install "
          "'jax-cuda{}-plugin[with-cuda]'`",
          library.name, cuda);
    }
    if (library.name == "cudart") versions.runtime = runtime_version(loaded);
    if (library.name == "cublas") versions.cublas = cublas_version(loaded);
    if (library.name == "cudnn") versions.cudnn = cudnn_version(loaded);
  }
  return versions;
}

// The limits and the variable are those of JAX's plugin.
std::string cuda_problem(const CudaVersions& versions, int gpus) {
  if (!environment_variable("JAX_SKIP_CUDA_CONSTRAINTS_CHECK").value_or("").empty()) return {};
  if (!versions.missing.empty()) return versions.missing;
  const auto is_before = [](int version, int least) { return version > 0 && version < least; };
  std::string fault;
  if (is_before(versions.runtime, 12'01'00)) {
    fault = fmt::format("the GPU's plugin needs CUDA 12.1 or later, and found {}", dotted(versions.runtime));
  } else if (is_before(versions.cublas, 12'01'00)) {
    fault = fmt::format("the GPU's plugin needs cuBLAS 12.1 or later, and found {}", dotted(versions.cublas));
  } else if (versions.cudnn == 9'10'00) {
    fault = "cuDNN 9.10.0 is not compatible with the GPU's plugin, which needs 9.10.1 or later in its place";
  } else if (gpus > 1 && is_before(versions.cudnn, 9'10'01) && versions.cublas >= 12'09'00) {
    fault =
        fmt::format("on several GPUs, cuDNN {} with cuBLAS {} gives wrong products, which cuDNN 9.10.1 mends",
                    dotted(versions.cudnn), dotted(versions.cublas));
  }
  return fault.empty() ? fault : fault + ". Upgrade NVIDIA's packages with pip, or the system's CUDA";
}

std::string describe_cuda(const fs::path& plugin, const CudaVersions& versions) {
  std::string text = fmt::format("{} {} {} {}", gpu_driver_version(system_root()), versions.runtime,
                                 versions.cublas, versions.cudnn);
  for (const auto& package : entries(packages_beside(plugin), "nvidia_"))
    text += ' ' + package.filename().string();
  return text;
}

// The variables are JAX's: today's name, and the older one.
float gpu_memory_share() {
  for (const char* name : {"XLA_CLIENT_MEM_FRACTION", "XLA_PYTHON_CLIENT_MEM_FRACTION"}) {
    const std::string text = environment_variable(name).value_or("");
    if (text.empty()) continue;
    float share = 0;
    const char* end = text.data() + text.size();
    if (std::from_chars(text.data(), end, share).ptr != end || !(share > 0 && share <= 1))
      refuse("{} is '{}', but must be a share of the GPU's memory above 0 and up to 1, such as 0.5", name,
             text);
    return share;
  }
  return kUsualMemoryShare;
}

// An allocator that grows takes regions that never merge, so a later and larger shape of a training step
// could fail on a card that has room.
pjrt::Options gpu_memory_options(bool preallocate) {
  const std::string asked = environment_variable("XLA_PYTHON_CLIENT_PREALLOCATE").value_or("");
  if (!asked.empty()) preallocate = asked != "false" && asked != "False" && asked != "0";
  return {{"preallocate", preallocate}, {"memory_fraction", gpu_memory_share()}};
}

}  // namespace levin::devices
