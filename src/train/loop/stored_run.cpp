#include "levin/stored_run.hpp"

#include "core/files.hpp"
#include "core/folders.hpp"
#include "train/files/checkpoint_owner.hpp"
#include "train/files/logs.hpp"
#include "train/files/run_folder.hpp"
#include "train/loop/settings.hpp"
#include "train/report/report.hpp"

namespace levin {
namespace {

namespace fs = std::filesystem;

// The caller holds the lock of `output`.
void remove_own_checkpoints(const fs::path& output) {
  const auto folder = train::own_checkpoint_folder(output);
  if (!folder) return;
  std::error_code ignored;
  const bool is_apart = !fs::equivalent(*folder, output, ignored);
  const Descriptor lock = is_apart ? claim_folder(*folder) : Descriptor();
  train::CheckpointStore(*folder, 1).remove_all();
  train::remove_owner_mark(*folder);
  if (is_apart) remove_claim(*folder);
  if (*folder == train::checkpoint_folder(output, {})) fs::remove(*folder, ignored);
}

}  // namespace

std::optional<Result> read_result(const fs::path& output) {
  const auto file = train::read_run_file(output);
  return file ? file->result : std::nullopt;
}

bool has_checkpoints(const fs::path& output) {
  const auto folder = train::recorded_checkpoint_folder(output);
  return folder && !train::CheckpointStore(*folder, 1).empty();
}

void expect_same_run(const TrainerOptions& options, const Optimizer& optimizer, const Dataset& train,
                     const Dataset* validation) {
  const auto file = train::read_run_file(options.output);
  if (!file) return;
  train::RunDescription now = train::describe(train::FitInputs(options, optimizer, train, validation));
  now.parameters = file->description.parameters;
  now.info.precision = options.precision ? options.precision->name() : file->description.info.precision;
  train::expect_same_settings(options, file->description, now);
}

void remove_checkpoints(const fs::path& output) {
  if (!train::own_checkpoint_folder(output)) return;
  const Descriptor lock = claim_folder(output);
  remove_own_checkpoints(output);
}

void remove_run(const fs::path& output) {
  if (!is_present(output)) return;
  {
    const Descriptor lock = claim_folder(output);
    remove_own_checkpoints(output);
    train::remove_logs(output);
    remove_own_file(output / train::kReportFile);
    remove_own_file(output / train::kRunFile);
    remove_claim(output);
  }
  std::error_code ignored;
  fs::remove(output, ignored);
}

}  // namespace levin
