#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "levin/models/folder.hpp"

namespace levin::tasks {

/// A static model on the host. It takes less time for a text than packing that into a batch would.
class Bag {
 public:
  /// The shapes of the weights have been checked. `outputs` needs a sequence classifier's head among them.
  explicit Bag(const models::SavedModel& model);

  /// Of the tokens' states.
  std::vector<float> mean(std::span<const std::int32_t> ids) const;

  /// What `SequenceModel::outputs_with_features` gives, or without `features` what its `forward` does.
  std::vector<float> outputs(std::span<const std::int32_t> ids, bool features) const;

  /// Throws `Error` if the file of its weights has been overwritten. Call it before any output is passed on.
  void expect_whole() const;

 private:
  struct Dense {
    /// It has no outputs if the model lacks that layer.
    Dense(const NamedArrays& weights, const std::string& scope);

    std::vector<float> operator()(std::span<const float> x) const;

    std::vector<float> columns;  // [inputs, stride]
    std::size_t stride = 0;      // The outputs, and zeros up to a whole block.
    std::vector<float> bias;
  };

  models::Config config_;
  Array words_;
  Array bigrams_;
  Dense hidden_;
  Dense head_;
};

}  // namespace levin::tasks
