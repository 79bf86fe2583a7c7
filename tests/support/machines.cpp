#include "support/machines.hpp"

#include <fmt/core.h>

namespace levin::testing {

namespace fs = std::filesystem;

void StagedMachine::add_pci_device(const std::string& vendor, const std::string& device,
                                   const std::string& kind) {
  const fs::path slot = fmt::format("sys/bus/pci/devices/0000:00:{:02x}.0", slots_++);
  write(slot / "vendor", vendor + "\n");
  write(slot / "device", device + "\n");
  write(slot / "class", kind + "\n");
}

void StagedMachine::add_tpus(int count, const std::string& device) {
  write("dev/vfio/vfio", "");
  for (int i = 0; i < count; ++i) {
    add_pci_device("0x1ae0", device);
    write(fmt::format("dev/vfio/{}", i), "");
  }
}

void StagedMachine::add_gpus(int count, const std::string& device) {
  write("dev/nvidiactl", "");
  for (int i = 0; i < count; ++i) {
    add_pci_device("0x10de", device, "0x030200");
    write(fmt::format("dev/nvidia{}", i), "");
  }
}

void StagedMachine::add_holder(int process, const std::string& node) const {
  const fs::path folder = write(fmt::format("proc/{}/comm", process), "python3\n").parent_path() / "fd";
  fs::create_directories(folder);
  fs::create_symlink(node, folder / "7");
}

fs::path StagedMachine::install(const fs::path& prefix, const fs::path& file, const fs::path& plugin) const {
  fs::path link = path() / prefix / "lib/python3.11/site-packages" / file;
  fs::create_directories(link.parent_path());
  fs::create_symlink(plugin, link);
  return link;
}

fs::path StagedMachine::faulty_plugin(const std::string& fault) const {
  fs::path copy = path() / (fault + ".so");
  fs::copy_file(binary_dir() / "faulty_plugin.so", copy, fs::copy_options::skip_existing);
  return copy;
}

Launch StagedMachine::launch(const decltype(Launch::environment)& variables) const {
  Launch launch{.environment = variables};
  launch.environment.insert({{"LEVIN_SYSROOT", path()}, {"HOME", path() / "home"}, {"PATH", path() / "bin"}});
  for (const char* name :
       {"LEVIN_ACCELERATOR", "TPU_LIBRARY_PATH", "TPU_VISIBLE_CHIPS", "CUDA_VISIBLE_DEVICES", "XLA_USE_BF16",
        "VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONPATH", "XDG_CACHE_HOME", "XLA_CLIENT_MEM_FRACTION",
        "XLA_PYTHON_CLIENT_MEM_FRACTION", "XLA_PYTHON_CLIENT_PREALLOCATE",
        "JAX_SKIP_CUDA_CONSTRAINTS_CHECK"}) {
    launch.environment.emplace(name, std::nullopt);
  }
  return launch;
}

}  // namespace levin::testing
