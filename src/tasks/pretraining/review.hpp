#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "levin/report.hpp"
#include "levin/tasks/pretraining.hpp"

namespace levin::tasks {

/// A few examples of a corpus, masked as `PretrainingReview` says.
class ReviewSample final : public PretrainingData {
 public:
  ReviewSample(const PretrainingData& corpus, const Tokenizer& tokenizer);

  std::int64_t size() const override { return std::ssize(texts_); }
  MaskedText text(std::int64_t index, const Pass& /*pass*/) const override { return texts_.at(index); }

  /// The loss of a model that gives each token the same logit everywhere.
  double loss_of(std::span<const float> log_probabilities) const;

  /// The model's guesses in the first sentences that are fit to show.
  std::vector<FilledMask> filled_by(const models::SavedModel& model) const;

 private:
  std::vector<MaskedText> texts_;
};

/// What advice depends on.
struct ReviewedRun {
  bool is_modern = false;
  bool is_trained = false;  ///< It went on from a model.
  std::int32_t vocabulary_size = 0;
  std::int64_t passes = 0;  ///< Over the corpus.
  std::int64_t best_step = 0;
  double rise = 0;  ///< Of the validation loss, from that step to the last.
};

/// What is wrong with the result of a run that is complete.
std::vector<std::string> warnings_of(const PretrainingReview& review, const ReviewedRun& run);

ReportSection report_section(const PretrainingReview& review);

}  // namespace levin::tasks
