#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/checksum.hpp"
#include "core/random.hpp"
#include "tasks/driver/held_out.hpp"
#include "tasks/driver/task.hpp"
#include "tasks/inference/text_batches.hpp"
#include "tasks/tables/reading.hpp"

/// What tasks share that learn from the rows of a user's file: reading, holding out, and the conclusion.
namespace levin::tasks {

/// Examples that are made when they are asked for. Each is made once at the start too, for the fingerprint.
class MadeDataset final : public TaskDataset {
 public:
  /// What an example adds to the fingerprint, which runs store. Without one, it is all of its fields.
  using Digest = std::function<void(std::int64_t index, const Example& example, Checksum& sum)>;

  MadeDataset(std::int64_t size, std::function<EncodedText(std::int64_t)> make, const Digest& digest = {});
  explicit MadeDataset(std::vector<EncodedText> examples);

  std::int64_t size() const override { return size_; }
  Example get(std::int64_t index, const Pass& /*pass*/) const override { return make_(index).example; }
  std::uint64_t fingerprint() const override { return fingerprint_; }
  std::int64_t truncated() const override { return truncated_; }

 private:
  void look_over(const Digest& digest);

  std::int64_t size_;
  std::function<EncodedText(std::int64_t)> make_;
  std::uint64_t fingerprint_ = 0;
  std::int64_t truncated_ = 0;
};

/// How many rows to validate on, where the user does not say.
struct HoldOutRule {
  double fraction = 0;
  bool refits = false;  ///< Whether they are so large a part that a second run should train on them too.

  static HoldOutRule for_rows(std::size_t rows);
};

/// The part of `RowTask` that is the same for any kind of row.
class FileTask : public Task {
 public:
  explicit FileTask(const FinetuneOptions& options) : options_(options) {}

  std::int64_t skipped_rows() const final { return skipped_rows_; }
  std::vector<std::string> reading_notes() const final;
  const Division& division() const final { return division_; }

 protected:
  /// Records the columns, and takes those of the run that is resumed where none are given.
  virtual TableFormat resolve_format(RunSettings& settings) const;
  std::vector<std::string> resolve_label_order(RunSettings& settings) const;
  static Guessing resolve_guess(RunSettings& settings);
  void tell_of(const Reading& reading, const TrainingOptions& training);

  void note_files(RunSettings& settings) const;

  /// Records the files and the rule, as the user or the run that is resumed has it.
  HoldOutRule resolve_rule(RunSettings& settings, const HoldOutRule& today) const;

  /// Whether the start has trained on unknown rows that had this table's `labels`, and so may be its own.
  static bool may_know_table(const StartingModel& start, const std::vector<std::string>& labels);

  /// Keeps `division`, with a note for the user.
  void set_division(Division division, bool is_guess, const RunSettings& settings);

  void watch_coverage(std::size_t rows, const std::function<Text(std::size_t)>& text_of,
                      const Tokenizer& tokenizer);

  /// Adds the warnings on the texts, and leaves out sections without rows or a picture.
  Assessment conclude(Assessment assessment) const;

  /// The metric of the validation's estimate.
  struct MainMetric {
    std::string title;   ///< What a sentence calls it, such as "Micro F1".
    std::string advice;  ///< For a result that is no better than the baseline.
  };

  /// The same, with a summary that compares the metric with the baseline's.
  Assessment conclude(Evaluation validation, Baseline baseline, const MainMetric& metric,
                      std::vector<ReportSection> sections) const;

  const FinetuneOptions& options() const { return options_; }

  /// Of the training file's rows that belong to no class.
  const std::vector<Text>& none_texts() const { return none_texts_; }

 private:
  const FinetuneOptions& options_;
  std::int64_t skipped_rows_ = 0;
  std::vector<std::string> reading_notes_;
  std::vector<std::string> coverage_warnings_;
  Division division_;
  std::vector<Text> none_texts_;
};

/// `input_of(row)` must give all that the model reads of a row.
template <class Row>
class RowTask : public FileTask {
 public:
  using FileTask::FileTask;

  void read_data(RunSettings& settings) override {
    const TableFormat format = resolve_format(settings);
    guess_ = resolve_guess(settings);
    add_file({.path = options().train, .format = format, .guess = guess_}, settings);
    if (options().validation.empty()) return;
    add_file({.path = options().validation,
              .format = format,
              .trained = head_,
              .guess = guess_,
              .split = formats::DataSplit::validation},
             settings);
  }

  std::vector<Text> sample_of_texts() const final {
    constexpr std::int64_t kEnoughRows = 1000;
    std::vector<Text> texts;
    for (std::int64_t i = 0; i < std::min(std::ssize(rows_), kEnoughRows); ++i)
      texts.push_back(input_of(rows_[random::shuffled_index(0, i, std::ssize(rows_))]));
    return texts;
  }

 protected:
  virtual std::vector<Row> read(const Source& source, Reading& reading) const = 0;

  /// Rows that share this text are not parted by holding out.
  virtual Text key_text(const Row& row) const = 0;

  virtual HoldOutRule hold_out_rule() const { return HoldOutRule::for_rows(rows_.size()); }
  virtual Strata strata() const { return {}; }

  /// The first file has the rows to train on, and the second those to validate on.
  void add_file(const Source& source, const RunSettings& settings) {
    const bool is_first = rows_.empty();
    Reading reading;
    std::ranges::move(read(source, reading), std::back_inserter(rows_));
    tell_of(reading, settings.options());
    for (std::size_t i = 0; row_numbers_.size() < rows_.size(); ++i)
      row_numbers_.push_back(reading.number_of(i));
    if (!is_first) return;
    training_rows_ = rows_.size();
    head_ = reading.head;
  }

  /// For `prepare`. Gives whether there is a refit. The runs of a search share the first one's split.
  bool hold_out(RunSettings& settings, const StartingModel& start) {
    const bool minds_seen = settings.decide(decision::kUnseenRows, true);
    if (!rule_) divide(settings, start, minds_seen);
    return resolve_rule(settings, *rule_).refits && division().validation_rows > 0;
  }

  /// In the place of `hold_out`.
  void train_on_all_rows(RunSettings& settings, const StartingModel& start) {
    settings.decide(decision::kUnseenRows, true);
    note_files(settings);
    watch_coverage(
        rows_.size(), [&](std::size_t row) { return key_text(rows_[row]); }, start.model.tokenizer);
    set_division(
        {.trained = hashes_of(rows_), .is_cross_validated = true, .training_rows = std::ssize(rows_)}, false,
        settings);
  }

  std::span<const Row> rows(Split split) const {
    const std::span<const Row> all(rows_);
    if (split == Split::all) return all;
    return split == Split::train ? all.first(training_rows_) : all.subspan(training_rows_);
  }

  /// For `audit_table`. `labels_of` gives the ids of a row's labels.
  template <class LabelsOf>
  AuditTable table_to_audit(std::size_t most_rows, bool is_multi_label, const LabelsOf& labels_of) const {
    AuditTable table{head_, is_multi_label};
    for (std::size_t i = 0; i < rows_.size() && training_rows_ <= most_rows; ++i) {
      (i < training_rows_ ? table.rows : table.validation)
          .push_back({input_of(rows_[i]), labels_of(rows_[i]), rows_[i].line, row_numbers_[i]});
    }
    return table;
  }

  /// The columns and labels of the training file.
  const models::HeadInfo& head() const { return head_; }
  Guessing guess() const { return guess_; }

 private:
  void divide(RunSettings& settings, const StartingModel& start, bool minds_seen) {
    const Tokenizer& tokenizer = start.model.tokenizer;
    watch_coverage(
        rows_.size(), [&](std::size_t row) { return key_text(rows_[row]); }, tokenizer);
    rule_ = hold_out_rule();
    Division division;
    bool is_guess = false;
    bool refits = false;
    if (training_rows_ < rows_.size()) {
      if (minds_seen) division.seen = drop_seen_validation_rows(start.seen);
    } else {
      is_guess = minds_seen && may_know_table(start, head_.labels);
      std::vector<bool> has_seen;
      has_seen.reserve(rows_.size());
      for (const Row& row : rows_)
        has_seen.push_back(is_guess || (minds_seen && start.seen.contains(input_of(row))));
      division.seen = std::ranges::count(has_seen, true);
      // The held-out rows are then a large part of the new ones, and cannot be spared.
      if (division.seen > 0) rule_->refits = division.seen < std::ssize(rows_);
      const HoldOutRule rule = resolve_rule(settings, *rule_);
      refits = rule.refits;
      hold(tokenizer, rule.fraction, has_seen);
    }
    division.trained = hashes_of(rows(refits ? Split::all : Split::train));
    division.training_rows = std::ssize(rows(Split::train));
    division.validation_rows = std::ssize(rows(Split::validation));
    set_division(std::move(division), is_guess, settings);
  }

  // Gives their number. A GLUE task's own sets stay as they are published, so that its figures compare.
  std::int64_t drop_seen_validation_rows(SeenRows seen) {
    if (!options().train.empty()) seen.add(hashes_of(rows(Split::train)));
    const auto dropped = std::remove_if(rows_.begin() + training_rows_, rows_.end(),
                                        [&](const Row& row) { return seen.contains(input_of(row)); });
    const std::int64_t count = rows_.end() - dropped;
    rows_.erase(dropped, rows_.end());
    return count;
  }

  void hold(const Tokenizer& tokenizer, double fraction, const std::vector<bool>& has_seen) {
    std::vector<std::uint64_t> hashes;
    hashes.reserve(rows_.size());
    for (const Row& row : rows_) hashes.push_back(hash_of(key_text(row), tokenizer));
    const std::vector<bool> is_held = rows_to_hold(hashes, strata(), fraction, has_seen);
    std::vector<Row> held;
    std::vector<Row> all = std::exchange(rows_, {});
    for (std::size_t i = 0; i < all.size(); ++i) (is_held[i] ? held : rows_).push_back(std::move(all[i]));
    training_rows_ = rows_.size();
    std::ranges::move(held, std::back_inserter(rows_));
  }

  static SeenRows hashes_of(std::span<const Row> some) {
    std::vector<std::uint64_t> hashes;
    hashes.reserve(some.size());
    for (const Row& row : some) hashes.push_back(row_hash(input_of(row)));
    return SeenRows(std::move(hashes));
  }

  std::vector<Row> rows_;                  // Those to train on come first.
  std::vector<std::int64_t> row_numbers_;  // In their files, and in the order in which they were read.
  std::size_t training_rows_ = 0;
  std::optional<HoldOutRule> rule_;  // The default one, once the rows are divided.
  models::HeadInfo head_;
  Guessing guess_ = Guessing::whole_file;
};

/// `usual`, or as many more as a small file needs for `least_steps`, up to `most`.
std::int64_t epochs_for(std::int64_t rows, std::int64_t batch_size, std::int64_t least_steps,
                        std::int64_t usual, std::int64_t most);

/// For `JobKind::create_task`, of any task but classification. Throws `InputError` for an option of that one.
template <class SomeTask>
std::unique_ptr<Task> create_task(const FinetuneOptions& options) {
  if (options.regression.value_or(false)) refuse("`regression` contradicts the task that is named (`task`)");
  if (options.train.empty()) refuse("a GLUE task (`glue.name`) takes no other `task`");
  return std::make_unique<SomeTask>(options);
}

}  // namespace levin::tasks
