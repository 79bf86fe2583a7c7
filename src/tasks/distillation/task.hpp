#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "levin/tasks/loaded_model.hpp"
#include "tasks/heads/label_counts.hpp"
#include "tasks/tables/reading.hpp"
#include "tasks/tables/rows.hpp"

/// A job that can be distilled says what its teacher's targets are, how a student learns them, and how the
/// two are compared. The rest of tasks/distillation gives it texts, students, resuming and the report.
namespace levin::tasks {

/// The user's rows, each once.
struct TransferRows {
  std::vector<Text> training;
  std::vector<Text> held_out;
  bool by_labels = false;  ///< Each of `held_out` has a label, and the teacher has not seen it.
  bool is_unseen = true;
};

/// A model before its training.
struct Student {
  models::SavedModel model;
  bool has_teachers_head = false;  ///< It is a part of `DistillationTask::body`. Any other has no head yet.
};

/// A student beside its teacher.
struct Verdict {
  double teacher_score = 0;
  Estimate loss;
  std::optional<double> agreement;
};

/// The hits of both models in one row, against one view of what is right.
struct HitsOfBoth {
  Hits teacher;
  Hits student;
};

struct RowVerdict {
  HitsOfBoth by_truth;    ///< The truth is the label, or else the teacher's probabilities.
  HitsOfBoth by_student;  ///< By the student's probabilities.
  bool agree = false;
};

/// By the F1 of the hits.
Verdict verdict_of_hits(std::string metric, std::span<const RowVerdict> rows, bool by_labels);

/// By the ranks of values. Without `truths`, the teacher's stand for them.
Verdict verdict_of_ranks(std::span<const float> truths, std::span<const float> teacher,
                         std::span<const float> student);

/// Of the values [first, end) of some targets.
struct Spread {
  Spread() = default;
  Spread(std::span<const Array> targets, std::size_t first, std::size_t end);

  std::vector<float> means;
  double variance = 1;  ///< The mean over those values, by which their squared error is divided.
};

/// The members are called in the order in which they stand, and those from `adopt` on for each student.
class DistillationTask {
 public:
  using RowSink = std::function<void(Text)>;

  /// Gives an `f32` array for each text.
  using Teacher = std::function<std::vector<Array>(std::span<const Text>)>;

  /// Gives a student's last states, [rows, length, width].
  using States = std::function<Tensor(Step&, const Batch&)>;

  /// It refers to `teacher`.
  explicit DistillationTask(const LoadedModel& teacher) : teacher_(teacher), body_(teacher.saved()) {}
  virtual ~DistillationTask() = default;

  const LoadedModel& teacher() const { return teacher_; }

  /// The teacher as students are cut from it.
  const models::SavedModel& body() const { return body_; }

  /// Passes on the rows of a file, and keeps their labels.
  virtual void read(const Source& source, Reading& reading, const RowSink& add) = 0;
  virtual bool has_label(const Text& row) const = 0;
  virtual std::uint64_t fingerprint_of_labels() const = 0;

  /// False if the rows that have labels may be unlike the others, and so cannot measure a model.
  bool are_labels_fair() const { return 50 * blank_labels_ <= label_cells_; }

  /// Whether the model reads each text of a pair by itself.
  virtual bool splits_pairs() const { return false; }

  /// The number of values that the teacher gives for a text of so many tokens.
  virtual std::int64_t target_size(std::int64_t tokens) const = 0;

  /// The width of a static student.
  virtual int static_width() const = 0;

  virtual Teacher open_teacher(const InferenceOptions& options) const = 0;

  /// Sees all that it gave.
  virtual void study(std::span<const Array> /*targets*/) {}

  /// Gives a student its `HeadInfo`, and the tokenizer and the head's weights that it is trained with.
  virtual void adopt(Student& student) const = 0;
  virtual Example example(const Text& text, const Array& targets,
                          const models::SavedModel& student) const = 0;

  /// Whether a student's answer comes from its first token's state alone.
  virtual bool reads_first_token(const Student& /*student*/) const { return false; }

  /// A model with a loss, built from `config`. Its parameters below `kTeachingScope` serve only the training.
  virtual Model network(const Scope& root, const models::Config& config, const Student& student,
                        States states) const = 0;

  /// From the weights as they are trained to the model as it is saved.
  virtual void finish(Student& student, const TransferRows& rows) = 0;

  /// `student` may be the teacher.
  virtual Verdict judge(const LoadedModel& student, const TransferRows& rows) = 0;

 protected:
  models::SavedModel& body() { return body_; }

  /// For a job in which a blank cell may mean "none" as well as "not labelled".
  void count_label_cell(bool is_blank) {
    ++label_cells_;
    if (is_blank) ++blank_labels_;
  }

  /// The teacher's, for a model of this one's family and positions.
  models::HeadInfo head_for(const models::SavedModel& student, std::string_view kind) const;

  /// Those that the teacher was opened with, for work that tells the user nothing.
  InferenceOptions quiet_options() const;

 private:
  const LoadedModel& teacher_;
  models::SavedModel body_;
  std::int64_t label_cells_ = 0;
  std::int64_t blank_labels_ = 0;
};

inline constexpr const char* kTeachingScope = "teaching";

/// The share of a row's label in what a student learns of that row. The rest is the teacher's answer.
inline constexpr float kLabelShare = 0.5;

/// The first rows, up to the one with which they have so many bytes.
std::span<const Text> first_of(std::span<const Text> rows, std::size_t bytes);

/// Of one row's `logits` times `scale`, against the probabilities `truth`.
double log_loss(std::span<const float> logits, double scale, ScoreFunction function,
                std::span<const double> truth);

/// The factor on a model's logits, from a half to twice, at which `loss_at` is least. A student is surer of
/// the texts that it has learnt than it should be of new ones.
double calibrating_scale(const std::function<double(double)>& loss_at);

}  // namespace levin::tasks
