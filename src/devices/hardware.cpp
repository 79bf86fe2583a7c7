#include "devices/hardware.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <set>

#include "core/environment.hpp"
#include "devices/listing.hpp"

namespace levin::devices {
namespace {

namespace fs = std::filesystem;

constexpr long kGoogle = 0x1ae0;
constexpr long kNvidia = 0x10de;
constexpr long kDisplayClass = 0x03;

struct TpuModel {
  long device;
  std::string_view name;
};

// Google's other devices, such as a cloud machine's network card, are not TPUs.
constexpr std::array<TpuModel, 8> kTpuModels{{{0x27, "v2/v3"},
                                              {0x5e, "v4"},
                                              {0x62, "v5p"},
                                              {0x63, "v5e"},
                                              {0x6f, "v6e"},
                                              {0x76, "7x"},
                                              {0x7c, "8t"},
                                              {0x83, "8i"}}};

// 0 if the file is absent or holds something else.
long hex_in(const fs::path& file) { return std::strtol(first_line(file).c_str(), nullptr, 16); }

Paths pci_devices(const fs::path& root, long vendor) {
  Paths devices = entries(root / "sys/bus/pci/devices");
  std::erase_if(devices, [&](const fs::path& device) { return hex_in(device / "vendor") != vendor; });
  return devices;
}

void select_chips(Hardware& tpus, const std::string& selection) {
  const auto listed = split_list(selection, ',');
  if (listed.empty() || listed == std::vector<std::string>{"-1"}) {
    tpus.visible.count = 0;
    return;
  }
  std::set<int> chips;
  for (const auto& chip : listed) chips.insert(parse_index(chip).value_or(tpus.installed));
  const auto count = static_cast<int>(chips.size());
  const bool forms_a_grid = count == 1 || count == 2 || count == 4 || count == tpus.installed;
  if (*chips.rbegin() < tpus.installed && chips.size() == listed.size() && forms_a_grid) {
    tpus.visible.count = count;
  } else {
    tpus.problem = fmt::format(
        "TPU_VISIBLE_CHIPS is '{}'. List 1, 2, 4 or all of the chips 0 to {}, each once, or -1 for none",
        selection, tpus.installed - 1);
  }
}

// As CUDA reads its variable: indices or UUIDs, up to the first that names no device.
int count_selected_gpus(const std::string& selection, int installed) {
  int count = 0;
  for (const auto& name : split_list(selection, ',')) {
    const bool is_uuid = name.starts_with("GPU-") || name.starts_with("MIG-");
    if (!is_uuid && parse_index(name).value_or(installed) >= installed) break;
    ++count;
  }
  return std::min(count, installed);
}

// Ampere and later. Device ids grow with the generations, but the last Turing chips came after the A100.
bool has_bf16_units(long device) { return device >= 0x2200 || (device >= 0x2080 && device < 0x2100); }

// A card's sound and a board's switches are PCI devices too.
Paths gpu_cards(const fs::path& root) {
  Paths cards = pci_devices(root, kNvidia);
  std::erase_if(cards, [](const fs::path& card) {
    const long kind = hex_in(card / "class") >> 16;
    return kind != 0 && kind != kDisplayClass;
  });
  return cards;
}

std::string gpu_model(const fs::path& root) {
  for (const auto& gpu : entries(root / "proc/driver/nvidia/gpus")) {
    const auto field = split_list(first_line(gpu / "information"), ':');
    if (field.size() == 2 && field[0] == "Model") return field[1];
  }
  return "NVIDIA GPU";
}

}  // namespace

Hardware find_tpus(const fs::path& root) {
  Hardware tpus{.visible = {.kind = AcceleratorKind::tpu, .computes_in_bf16 = true}};
  for (const auto& device : pci_devices(root, kGoogle)) {
    const auto* model = std::ranges::find(kTpuModels, hex_in(device / "device"), &TpuModel::device);
    // A chip of two dies has a second PCI function.
    if (model == kTpuModels.end() || device.extension() != ".0") continue;
    tpus.visible.model = model->name;
    ++tpus.installed;
  }
  tpus.visible.count = tpus.installed;
  const auto selection = environment_variable("TPU_VISIBLE_CHIPS");
  if (selection && tpus.installed > 0) select_chips(tpus, *selection);
  return tpus;
}

Hardware find_gpus(const fs::path& root) {
  const Paths cards = gpu_cards(root);
  // A container sees all of its host's cards, but has nodes only for those that it was given.
  const Paths nodes = numbered_entries(root / "dev", "nvidia");

  Hardware gpus{.visible = {.kind = AcceleratorKind::gpu, .model = gpu_model(root)},
                .installed = static_cast<int>(nodes.empty() ? cards.size() : nodes.size())};
  gpus.visible.computes_in_bf16 = !cards.empty() && std::ranges::all_of(cards, [](const fs::path& card) {
    return has_bf16_units(hex_in(card / "device"));
  });
  const auto selection = environment_variable("CUDA_VISIBLE_DEVICES");
  gpus.visible.count = selection ? count_selected_gpus(*selection, gpus.installed) : gpus.installed;
  if (nodes.empty() && !cards.empty()) {
    gpus.problem =
        "the GPU has no /dev/nvidia* device. Install NVIDIA's driver, or start the container with --gpus all";
  }
  return gpus;
}

std::string gpu_driver_version(const fs::path& root) {
  return first_line(root / "sys/module/nvidia/version");
}

std::string why_not_cuda13(const fs::path& root) {
  constexpr long kFirstTuring = 0x1e00;
  constexpr int kFirstDriver = 580;
  const Paths cards = gpu_cards(root);
  const auto is_older = [](const fs::path& card) { return hex_in(card / "device") < kFirstTuring; };
  if (!cards.empty() && std::ranges::all_of(cards, is_older)) return "a card of Turing or later";
  // NVIDIA's containers bring a newer user part of the driver.
  if (!entries(root / "usr/local/cuda/compat").empty()) return {};
  const std::string driver = gpu_driver_version(root);
  const int branch = parse_index(driver.substr(0, driver.find('.'))).value_or(kFirstDriver);
  return branch < kFirstDriver ? fmt::format("driver {} or later", kFirstDriver) : "";
}

}  // namespace levin::devices
