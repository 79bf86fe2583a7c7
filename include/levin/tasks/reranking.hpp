#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "levin/tasks/classification.hpp"

#pragma GCC visibility push(default)

namespace levin::tasks {

struct RankedText {
  std::int64_t index = 0;  ///< Its place in the input, from 0.
  double score = 0;
  std::string text;
};

struct RerankingOptions {
  /// Of a model with classes, the one whose probability is the score. It can be left out where there are two,
  /// and one has a name such as "1", "true" or "relevant".
  std::string label;
};

/// The output of a model for pairs that says how well a text fits a query. Throws `InputError` if there is
/// none.
int reranking_output(const models::HeadInfo& head, const RerankingOptions& options = {});

/// A cross-encoder, which reads a query together with each text. Threads may share one.
///
/// With one output, the score is what sentence-transformers gives: the output itself where the folder says so
/// or is a regression, and else its sigmoid.
class Reranker {
 public:
  /// Throws `InputError` unless the model classifies or scores a pair of texts.
  explicit Reranker(const models::SavedModel& model, const RerankingOptions& reranking = {},
                    InferenceOptions options = {});

  /// The best first, and equal ones in their order. If `top` is above 0, only so many.
  std::vector<RankedText> operator()(const std::string& query, std::span<const std::string> texts,
                                     int top = 0) const;

  /// The same for the rows of a table. A `.txt` file or standard input ("-") may hold one text a line.
  std::vector<RankedText> rank_rows(const std::string& query, const std::filesystem::path& table,
                                    const TableFormat& format = {}, int top = 0) const;

  /// Streams the texts' scores to `sink` in their own order, a batch at a time.
  void score_texts(const std::string& query, std::span<const std::string> texts,
                   const std::function<void(std::span<const double>)>& sink) const;

  const RunInfo& info() const { return classifier_.info(); }

 private:
  double score_of(const Answer& answer) const;

  Classifier classifier_;
  int label_;
  bool applies_sigmoid_;
};

}  // namespace levin::tasks

#pragma GCC visibility pop
