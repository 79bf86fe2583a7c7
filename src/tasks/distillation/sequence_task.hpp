#pragma once

#include <map>
#include <set>

#include "tasks/distillation/task.hpp"
#include "tasks/heads/sequence_model.hpp"

namespace levin::tasks {

/// For a model that gives a text, or a pair, one class, several labels or one number. A student learns the
/// teacher's outputs, and the features that the teacher's head reads.
class SequenceDistillation : public DistillationTask {
 public:
  explicit SequenceDistillation(const LoadedModel& teacher);

  void read(const Source& given, Reading& reading, const RowSink& add) final;
  bool has_label(const Text& row) const final;
  std::uint64_t fingerprint_of_labels() const final;
  std::int64_t target_size(std::int64_t /*tokens*/) const final { return outputs_ + body().config.width; }
  int static_width() const final;
  Teacher open_teacher(const InferenceOptions& options) const final;
  void study(std::span<const Array> targets) final;
  void adopt(Student& student) const final;
  bool reads_first_token(const Student& student) const final { return pooling_of(student) == Pooling::cls; }
  Model network(const Scope& root, const models::Config& config, const Student& student,
                States states) const final;
  Example example(const Text& text, const Array& targets, const models::SavedModel& student) const final;
  void finish(Student& student, const TransferRows& rows) override;
  Verdict judge(const LoadedModel& student, const TransferRows& rows) final;

 protected:
  /// A row's label: the ids of its classes, or its one amount.
  struct Label {
    std::vector<int> ids;
    double amount = 0;

    friend bool operator==(const Label&, const Label&) = default;
  };

  /// Reads the open `rows` of `source`, whose labels are in the `columns`.
  virtual void read_labelled(TextRows& rows, std::span<const std::size_t> columns, const Source& source,
                             Reading& reading, const RowSink& add) = 0;

  /// A text that comes with two different labels has none.
  void add_label(const Text& row, Label label);

 private:
  using Scores = std::vector<double>;

  bool is_amount() const { return outputs_ == 1 && function_ == ScoreFunction::none; }
  std::vector<std::size_t> label_columns(formats::TableReader& table, const TableFormat& format) const;
  Pooling pooling_of(const Student& student) const;
  Example input_of(Text text, const Tokenizer& tokenizer, int sequence_length) const;
  Scores truth_of(const Text& row) const;
  const std::vector<Logits>& teachers_logits(const TransferRows& rows);
  void calibrate(models::SavedModel& student, const TransferRows& rows);
  std::vector<bool> given(const Scores& scores) const;

  const TextScorer& scorer_;
  int outputs_;
  ScoreFunction function_;  // It is `none` for a single number, even one that is given through a sigmoid.
  Pooling pooling_;
  std::string prompt_;
  bool lower_case_;
  std::map<std::uint64_t, Label> labels_;  // By `row_hash`.
  std::set<std::uint64_t> conflicts_;

  TargetScale scale_;
  Spread features_;
  std::vector<Logits> teachers_logits_;  // Of the held-out rows.
};

}  // namespace levin::tasks
