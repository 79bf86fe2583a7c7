#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <iosfwd>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "levin/hub.hpp"
#include "levin/tasks/tables.hpp"
#include "levin/trainer.hpp"

#pragma GCC visibility push(default)

/// Teaching a smaller model, the student, to answer as a larger one does. See docs/distilling.md.
namespace levin::tasks {

struct DistillOptions {
  std::string model;  ///< The teacher: a folder, or a name on the hub.

  /// Tables or lists of texts like those that the student will get. Labels are used where there are some.
  std::vector<std::filesystem::path> inputs;
  TableFormat format;

  /// The most that the student's score may be below the teacher's, where a perfect score is 1.
  double max_loss = 0.01;

  /// "static", a number of the teacher's layers, or a model to start from. That student is then taken,
  /// whatever it loses. Without it, students are tried from the fastest up.
  std::string student;

  /// Passes over the texts. Without it, a larger student gets fewer.
  std::optional<double> epochs;

  /// The output folder, the seed, hardware, checkpoints, callbacks and the time limit. Each student is a run
  /// with these, and with a length, a batch size and a schedule of its own.
  TrainerOptions trainer;

  /// These are as in `TrainingOptions`.
  std::function<void(const std::string&)> on_message;
  WarningSink on_warning;
  hub::DownloadOptions download;
  std::stop_token stop;
  std::ostream* progress = nullptr;
};

/// The teacher or a student, on the rows that were held out.
struct MeasuredModel {
  std::string name;  ///< Such as "teacher", "static" or "2-narrow-layers".
  std::filesystem::path folder;

  double score = 0;

  /// The teacher's score less this one's. Where it is estimated without labels, its interval runs from 0 to
  /// the most that it is likely to be.
  Estimate loss;

  /// The share of the rows on which it gives the teacher's answer, if answers are not numbers.
  std::optional<double> agreement;

  double texts_per_second = 0;  ///< Without reading or writing a file.
  std::int64_t bytes = 0;       ///< Of its folder.
};

struct Distillation {
  /// Unless it is `finished`, the same call goes on from where this one stopped, and nothing is `chosen`.
  Status status = Status::finished;
  int signal = 0;

  /// The students that were tried, from the fastest up, and then the teacher.
  std::vector<MeasuredModel> models;
  std::string chosen;  ///< The name of the one that is in `model_folder`.
  std::filesystem::path model_folder;

  std::int64_t held_out_rows = 0;
  bool by_labels = false;  ///< Otherwise the scores are estimated from the models' own answers.
  bool is_unseen = true;   ///< False if the teacher has trained on some of those rows.

  std::string summary;  ///< Sentences on the result, and on how it was measured.
};

/// Leaves the chosen model in "model" in the output folder, beside "report.html". Throws `InputError` for a
/// model that answers questions or fills masks, and for a folder that holds other work.
Distillation distill(const DistillOptions& options);

}  // namespace levin::tasks

#pragma GCC visibility pop
