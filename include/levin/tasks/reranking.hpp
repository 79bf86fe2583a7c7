#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "levin/json.hpp"
#include "levin/tasks/inference.hpp"
#include "levin/tasks/tables.hpp"

#pragma GCC visibility push(default)

namespace levin::tasks {

struct RankedText {
  std::int64_t index = 0;  ///< Its place in the input, from 0.
  double score = 0;
  std::string text;
};

struct RerankingOptions {
  std::string label;  ///< As in `CallOptions`, for the calls that do not set it.
};

/// The best first, and equal ones in their order. If `top` is above 0, only so many stay.
void sort_ranking(std::vector<RankedText>& texts, int top);

/// `{"index", "score"}`, and "text" if that is wanted.
JsonValue to_json(const RankedText& ranked, bool with_text = true);

/// The output of a model for pairs that says how well a text fits a query. Throws `InputError` if there is
/// none.
int reranking_output(const models::HeadInfo& head, const std::string& label);

/// A cross-encoder, which reads a query together with each text. Its score is the one that
/// sentence-transformers gives. Threads may share one.
class Reranker : public TextScorer {
 public:
  /// Throws `InputError` unless the model classifies or scores a text.
  explicit Reranker(const models::SavedModel& model, const RerankingOptions& reranking = {},
                    InferenceOptions options = {});

  struct Score {
    double value = 0;
    bool truncated = false;
  };

  /// Each is a pair: the query, and then a text.
  std::vector<Score> score_pairs(std::span<const Text> pairs, const CallOptions& call = {}) const;

  /// The texts as `sort_ranking` orders them. `on_progress` is told after each batch how many are done.
  std::vector<RankedText> rank_texts(const std::string& query, std::span<const std::string> texts,
                                     const CallOptions& call = {},
                                     const std::function<void(std::size_t)>& on_progress = {}) const;

  std::vector<RankedText> operator()(const std::string& query, std::span<const std::string> texts,
                                     int top = 0) const {
    return rank_texts(query, texts, {.top = top});
  }

  /// The same for the rows of a table. A `.txt` file or standard input ("-") may hold one text a line.
  std::vector<RankedText> rank_rows(const std::string& query, const std::filesystem::path& table,
                                    const TableFormat& format = {}, const CallOptions& call = {}) const;

 private:
  std::string label_;
};

}  // namespace levin::tasks

#pragma GCC visibility pop
