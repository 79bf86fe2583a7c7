#pragma once

#include <cstdint>
#include <unordered_map>

#include "core/checksum.hpp"
#include "levin/tasks/inference.hpp"

namespace levin::tasks {

/// The `frozen_features` that a run has computed, by their texts.
class KnownFeatures {
 public:
  void add(const Text& text, const Array& features) { by_text_.emplace(key_of(text), features); }

  /// Null if the text is not known.
  const Array* find(const Text& text) const {
    const auto found = by_text_.find(key_of(text));
    return found == by_text_.end() ? nullptr : &found->second;
  }

 private:
  static std::uint64_t key_of(const Text& text) {
    return checksum(text.second ? text.first + '\0' + *text.second : text.first);
  }

  std::unordered_map<std::uint64_t, Array> by_text_;
};

}  // namespace levin::tasks
