#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "levin/error.hpp"
#include "levin/parameters.hpp"

/// The format of one checkpoint: a folder of files, committed by a manifest that is written last.
namespace levin::train {

inline constexpr std::string_view kWeightsFile = "weights.safetensors";
inline constexpr std::string_view kStateFile = "state.json";

struct Checkpoint {
  NamedArrays weights;
  NamedArrays optimizer;
  /// All the rest, as JSON.
  std::string state;
};

/// To and from the names of `CompiledModel::export_state`.
Checkpoint split_state(const NamedArrays& arrays);
NamedArrays join_state(const Checkpoint& checkpoint);

/// Unlike other errors in reading, this one says that an earlier checkpoint should be tried.
class DamagedCheckpoint : public InputError {
 public:
  using InputError::InputError;
};

void write_checkpoint(const std::filesystem::path& folder, const Checkpoint& checkpoint);

/// Whether the writing was completed. It says nothing of damage since.
bool is_committed(const std::filesystem::path& folder);

/// Checks every file against the manifest. A newer format is refused, and does not count as damage.
void verify_checkpoint(const std::filesystem::path& folder);

/// For a checkpoint that has been verified.
Checkpoint read_checkpoint(const std::filesystem::path& folder);

/// Removes the files of a checkpoint, whole or not, and the folder if nothing else is in it.
void remove_checkpoint(const std::filesystem::path& folder);

}  // namespace levin::train
