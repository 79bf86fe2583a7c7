#pragma once

#include <span>
#include <vector>

#include "levin/tasks/inference.hpp"

namespace levin::tasks {

/// What a teacher knows of each token: its embedding, and the states that it gives for that token alone. A
/// static student learns one linear map of these, which carries over to tokens that its texts lack.
class WordFeatures {
 public:
  /// It computes the states of the `used` ids and of the common ones. Any other has its embedding alone.
  WordFeatures(const models::SavedModel& teacher, std::span<const std::int32_t> used,
               const InferenceOptions& options);

  std::int64_t width() const { return embeddings_.shape()[1] + state_width_; }

  /// [ids, width]
  Array rows_of(std::span<const std::int32_t> ids) const;

  /// Adds each token's features times `map` [outputs, width] to its row of `table` [vocabulary, outputs].
  void add_mapped(const Array& map, Array& table) const;

 private:
  void write_row(std::int32_t id, std::span<float> row) const;

  Array embeddings_;
  std::int64_t state_width_;
  std::vector<Array> states_;  // By id. Some are empty.
  std::vector<float> means_;
  std::vector<float> scales_;
};

}  // namespace levin::tasks
