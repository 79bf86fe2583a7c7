#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "text/pipeline/pair_table.hpp"
#include "text/pipeline/unicode.hpp"

namespace levin::text {

/// Finds the keys with which a text starts. Each edge is a whole character.
class Trie {
 public:
  explicit Trie(std::size_t expected_nodes = 0) : edges_(expected_nodes) {}

  /// `value` is not negative, and replaces the key's earlier one.
  void add(std::string_view key, std::int32_t value) {
    for (Walk walk{key, value}; !walk.rest.empty();) extend(walk);
  }

  /// The same for many, whose values are their places. A few dozen take a character each in turn, so that
  /// their waits for memory overlap.
  void add_all(std::span<const std::string_view> keys) {
    constexpr std::size_t kAtOnce = 32;
    std::vector<Walk> walks;
    for (std::int32_t next = 0; next < std::ssize(keys) || !walks.empty();) {
      for (; next < std::ssize(keys) && walks.size() < kAtOnce; ++next) walks.push_back({keys[next], next});
      std::erase_if(walks, [](const Walk& walk) { return walk.rest.empty(); });
      for (const Walk& walk : walks) {
        std::size_t at = 0;
        edges_.prefetch(walk.node, next_character(walk.rest, at));
      }
      for (Walk& walk : walks) extend(walk);
    }
  }

  /// Calls `visit(value, end)` for each key that `text` has at `at`, shortest first.
  template <class Visit>
  void for_each_match(std::string_view text, std::size_t at, Visit visit) const {
    for (std::uint32_t node = 0; at < text.size();) {
      const Edge* edge = edges_.find(node, next_character(text, at));
      if (edge == nullptr) return;
      if (edge->value >= 0) visit(edge->value, at);
      node = edge->child;
    }
  }

 private:
  struct Edge {
    std::uint32_t child = 0;
    std::int32_t value = -1;
  };

  struct Walk {
    std::string_view rest;  // of a key
    std::int32_t value;
    std::uint32_t node = 0;
  };

  void extend(Walk& walk) {
    std::size_t bytes = 0;
    Edge& edge = edges_.at(walk.node, next_character(walk.rest, bytes));
    if (edge.child == 0) edge.child = static_cast<std::uint32_t>(edges_.size());
    walk.rest.remove_prefix(bytes);
    if (walk.rest.empty()) edge.value = walk.value;
    walk.node = edge.child;
  }

  PairTable<Edge> edges_;
};

}  // namespace levin::text
