#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "tasks/driver/task.hpp"
#include "tasks/inference/text_batches.hpp"
#include "tasks/tables/reading.hpp"

/// What tasks share that learn from the rows of a user's file: reading, holding out, and the verdict.
namespace levin::tasks {

/// Examples that are made when they are asked for. Each is made once at the start too, for the fingerprint.
class MadeDataset final : public TaskDataset {
 public:
  MadeDataset(std::int64_t size, std::function<EncodedText(std::int64_t)> make);
  explicit MadeDataset(std::vector<EncodedText> examples);

  std::int64_t size() const override { return size_; }
  Example get(std::int64_t index, const Pass& /*pass*/) const override { return make_(index).example; }
  std::uint64_t fingerprint() const override { return fingerprint_; }
  std::int64_t truncated() const override { return truncated_; }

 private:
  void look_over();

  std::int64_t size_;
  std::function<EncodedText(std::int64_t)> make_;
  std::uint64_t fingerprint_ = 0;
  std::int64_t truncated_ = 0;
};

/// The part of `RowTask` that is the same for any kind of row.
class FileTask : public Task {
 public:
  std::int64_t skipped_rows() const final { return skipped_rows_; }

 protected:
  /// Throws `InputError` for an option of another task.
  explicit FileTask(const FinetuneOptions& options);

  /// With the columns of the run that is resumed, where none are given.
  Source training_source(RunSettings& settings) const;
  void tell_of(const Reading& reading, const RunSettings& settings);

  /// Which rows to validate on, if the user gave none: those whose texts have the lowest hashes.
  std::vector<bool> choose_held_out(RunSettings& settings, std::span<const std::string_view> texts,
                                    const Tokenizer& tokenizer) const;

  /// Whether a second run trains on the held-out rows too.
  bool resolve_refit(RunSettings& settings, std::int64_t rows) const;

  void watch_coverage(std::span<const std::string_view> texts, const Tokenizer& tokenizer);

  struct Verdict {
    std::string metric;
    std::string title;   ///< What a sentence calls that, such as "Micro F1".
    std::string advice;  ///< For a result that is no better than the baseline.
  };

  /// Adds the warnings that all these tasks have, and leaves out sections without rows.
  Assessment conclude(Evaluation validation, Baseline baseline, const Verdict& verdict,
                      std::vector<ReportSection> sections) const;

  const FinetuneOptions& options() const { return options_; }

 private:
  const FinetuneOptions& options_;
  std::int64_t skipped_rows_ = 0;
  std::vector<std::string> coverage_warnings_;
};

template <class Row>
class RowTask : public FileTask {
 public:
  void read_data(RunSettings& settings) final {
    Source source = training_source(settings);
    Reading reading;
    rows_ = read(source, reading);
    training_rows_ = rows_.size();
    tell_of(reading, settings);
    head_ = reading.head;
    if (options().validation.empty()) return;

    Reading other;
    std::ranges::move(read({options().validation, source.format, head_}, other), std::back_inserter(rows_));
    tell_of(other, settings);
  }

 protected:
  using FileTask::FileTask;

  virtual std::vector<Row> read(const Source& source, Reading& reading) const = 0;

  /// Rows that share this text are not parted by holding out.
  virtual std::string_view key_text(const Row& row) const = 0;

  /// For `prepare`. Gives whether there is a refit.
  bool hold_out(RunSettings& settings, const Tokenizer& tokenizer) {
    std::vector<std::string_view> texts;
    texts.reserve(rows_.size());
    for (const Row& row : rows_) texts.push_back(key_text(row));
    if (!is_divided_) watch_coverage(texts, tokenizer);
    const std::vector<bool> is_held = choose_held_out(settings, texts, tokenizer);
    if (!std::exchange(is_divided_, true) && !is_held.empty()) {
      std::vector<Row> held;
      std::vector<Row> all = std::exchange(rows_, {});
      for (std::size_t i = 0; i < all.size(); ++i) (is_held[i] ? held : rows_).push_back(std::move(all[i]));
      training_rows_ = rows_.size();
      std::ranges::move(held, std::back_inserter(rows_));
    }
    return resolve_refit(settings, std::ssize(rows_));
  }

  std::span<const Row> rows(Split split) const {
    const std::span<const Row> all(rows_);
    if (split == Split::all) return all;
    return split == Split::train ? all.first(training_rows_) : all.subspan(training_rows_);
  }

  /// The columns and labels of the training file.
  const models::HeadInfo& head() const { return head_; }

 private:
  std::vector<Row> rows_;  // Those to train on come first.
  std::size_t training_rows_ = 0;
  bool is_divided_ = false;
  models::HeadInfo head_;
};

/// `usual`, or as many more as a small file needs for `least_steps`, up to `most`.
std::int64_t epochs_for(std::int64_t rows, std::int64_t batch_size, std::int64_t least_steps,
                        std::int64_t usual, std::int64_t most);

/// Freezes the word embeddings where the usual recipe does.
void freeze_words(Parameters& parameters, const models::Config& config);

}  // namespace levin::tasks
