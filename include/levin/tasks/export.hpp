#pragma once

#include <filesystem>
#include <string>

#include "levin/error.hpp"
#include "levin/models/folder.hpp"
#include "levin/onnx.hpp"

#pragma GCC visibility push(default)

namespace levin::tasks {

struct ExportOptions {
  bool int8 = false;  ///< As in `OnnxOptions`.

  /// Empty for the job that the model was made for, or "embedding" for the vectors of any model.
  std::string job;

  WarningSink on_warning;
};

struct ExportedModel : OnnxModel {
  std::string task;  ///< As `LoadedModel::task` names it.
};

/// Writes `model.onnx`, the tokenizer's files and `config.json`, which has the labels and thresholds. It
/// replaces an earlier export, and throws `InputError` if `folder` holds anything else.
ExportedModel export_model(const models::SavedModel& model, const std::filesystem::path& folder,
                           const ExportOptions& options = {});

}  // namespace levin::tasks

#pragma GCC visibility pop
