#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "core/descriptor.hpp"
#include "levin/tasks/distillation.hpp"
#include "models/replacement.hpp"

namespace levin::tasks {

/// How the title of each student's run starts.
inline constexpr const char* kStudentTitle = "levin distill: ";

/// The output folder of `distill`, and its record "distill.json". docs/formats.md describes both.
class DistillationFolder {
 public:
  /// What decides each student, by names for the user.
  using Inputs = std::map<std::string, std::string>;

  /// These throw `InputError` if the folder holds other work, or a model that the distillation reads.
  static void expect_usable(const std::filesystem::path& output);
  static void expect_outside(const std::filesystem::path& output, const std::filesystem::path& model,
                             std::string_view role);

  /// Claims the folder. Throws `InputError` if it was begun with other `inputs`, unless it `starts_over`.
  DistillationFolder(std::filesystem::path output, Inputs inputs, bool starts_over);

  std::filesystem::path targets() const;
  std::filesystem::path run_of(const std::string& student) const;
  std::filesystem::path model() const;
  std::filesystem::path report() const;

  /// The quality of a model that has been measured, unless it is gone. Throws `InputError` if it has changed.
  std::optional<MeasuredModel> find(const std::string& name, const std::filesystem::path& folder) const;
  void add(const MeasuredModel& model);

  /// Copies a model to `model()`.
  void choose(const std::filesystem::path& folder);

 private:
  void expect_own_model() const;
  void clear();
  void write() const;

  std::filesystem::path output_;
  Descriptor claim_;
  Inputs inputs_;
  std::map<std::string, MeasuredModel> models_;
  std::map<std::string, std::string> fingerprints_;  // Of their files.
  std::vector<std::string> own_models_;              // The fingerprints of what may be replaced in `model()`.
};

}  // namespace levin::tasks
