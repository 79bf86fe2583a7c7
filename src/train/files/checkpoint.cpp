#include "train/files/checkpoint.hpp"

#include <array>
#include <nlohmann/json.hpp>

#include "core/checksum.hpp"
#include "core/fail.hpp"
#include "core/files.hpp"
#include "core/format_version.hpp"
#include "core/mapped_file.hpp"
#include "formats/json.hpp"
#include "formats/safetensors.hpp"

namespace levin::train {
namespace {

namespace fs = std::filesystem;
using formats::JsonObject;

constexpr std::string_view kFormat = "levin-checkpoint";
constexpr int kVersion = 1;

constexpr std::string_view kManifestFile = "manifest.json";
constexpr std::string_view kOptimizerFile = "optimizer.safetensors";
constexpr std::array kContents{kWeightsFile, kOptimizerFile, kStateFile};

constexpr std::string_view kWeightsPrefix = "weights/";
constexpr std::string_view kOptimizerPrefix = "optimizer/";

void write_manifest(const fs::path& folder) {
  formats::Json files;
  for (const std::string_view name : kContents) {
    const MappedFile file(folder / name);
    files[name] = {{"bytes", file.bytes().size()}, {"xxh3", to_hex(checksum(file.bytes()))}};
  }
  formats::write_json(folder / kManifestFile, {{"format", kFormat}, {"version", kVersion}, {"files", files}});
}

void verify_file(const fs::path& path, const JsonObject& entry) {
  const MappedFile file(path);
  const auto expected = entry.get<std::uint64_t>("bytes");
  if (file.bytes().size() != expected) {
    refuse("{} has {} bytes, and was written with {}", path.string(), file.bytes().size(), expected);
  }
  if (to_hex(checksum(file.bytes())) != entry.get<std::string>("xxh3")) {
    refuse("{} does not match its checksum", path.string());
  }
}

// Returns the version of the format. The files of a newer one are not looked at.
int verify_files(const fs::path& folder) {
  const auto manifest = JsonObject::read(folder / kManifestFile);
  const int version = manifest.get<int>("version");
  if (manifest.get<std::string>("format") != kFormat || version < 1) {
    refuse("{} is not the manifest of a Levin checkpoint", manifest.source());
  }
  if (version > kVersion) return version;
  const auto files = manifest.get<JsonObject>("files");
  for (const std::string_view name : kContents) {
    verify_file(folder / name, files.get<JsonObject>(std::string(name)));
  }
  return version;
}

}  // namespace

Checkpoint split_state(const NamedArrays& arrays) {
  Checkpoint checkpoint;
  for (const auto& [name, array] : arrays) {
    NamedArrays& part = name.starts_with(kWeightsPrefix) ? checkpoint.weights : checkpoint.optimizer;
    part[name.substr(name.find('/') + 1)] = array;
  }
  return checkpoint;
}

NamedArrays join_state(const Checkpoint& checkpoint) {
  NamedArrays arrays;
  for (const auto& [name, array] : checkpoint.weights) arrays[std::string(kWeightsPrefix) + name] = array;
  for (const auto& [name, array] : checkpoint.optimizer) arrays[std::string(kOptimizerPrefix) + name] = array;
  return arrays;
}

void write_checkpoint(const fs::path& folder, const Checkpoint& checkpoint) {
  make_folder(folder);
  formats::write_safetensors(folder / kWeightsFile, {checkpoint.weights, {{"format", "pt"}}});
  formats::write_safetensors(folder / kOptimizerFile, {checkpoint.optimizer});
  write_file(folder / kStateFile, checkpoint.state);
  write_manifest(folder);
}

bool is_committed(const fs::path& folder) { return is_present(folder / kManifestFile); }

void verify_checkpoint(const fs::path& folder) {
  int version = 0;
  try {
    version = verify_files(folder);
  } catch (const InputError& error) {
    throw DamagedCheckpoint(fmt::format("the checkpoint {} is damaged: {}", folder.string(), error.what()));
  }
  if (version > kVersion) refuse_newer_format("the checkpoint " + folder.string(), version, kVersion);
}

Checkpoint read_checkpoint(const fs::path& folder) {
  return {.weights = formats::read_safetensors(folder / kWeightsFile).tensors,
          .optimizer = formats::read_safetensors(folder / kOptimizerFile).tensors,
          .state = read_file(folder / kStateFile)};
}

void remove_checkpoint(const fs::path& folder) {
  // The manifest goes first, so that a removal cut short leaves nothing that passes for a checkpoint.
  remove_own_file(folder / kManifestFile);
  for (const std::string_view name : kContents) remove_own_file(folder / name);
  std::error_code ignored;
  fs::remove(folder, ignored);
}

}  // namespace levin::train
