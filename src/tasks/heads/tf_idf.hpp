#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace levin::tasks {

struct Feature {
  std::int32_t id = 0;
  float value = 0;
};

using SparseVector = std::vector<Feature>;

/// TF-IDF vectors in two parts, each of length 1: words with pairs of words, and runs of one to five
/// characters, which serve scripts without spaces too. Terms are known by their hashes.
class TfIdf {
 public:
  /// Learns the terms of `texts`, and how rare each is. It gives the texts' vectors.
  std::vector<SparseVector> fit(std::span<const std::string> texts);

  /// Terms that `fit` has not met are left out.
  SparseVector transform(std::string_view text);

  /// The ids are below this.
  std::size_t size() const { return terms_.size(); }

 private:
  struct Term {
    bool is_word = false;
    float rarity = 0;
    std::int32_t count = 0;  // In the text that is being read.
  };

  SparseVector count_terms(std::string_view text, bool learns);
  void weigh(SparseVector& counts) const;

  std::vector<std::int32_t> ids_;  // By hash. It is -1 for a term that has not been met.
  std::vector<Term> terms_;
};

}  // namespace levin::tasks
