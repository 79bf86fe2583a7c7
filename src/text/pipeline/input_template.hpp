#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "formats/json.hpp"
#include "levin/tokenizer.hpp"

namespace levin::text {

/// How one text or two become a model's input, such as `[CLS] first [SEP] second [SEP]`.
struct InputTemplate {
  static constexpr std::int32_t kFirst = -1;
  static constexpr std::int32_t kSecond = -2;

  struct Item {
    std::int32_t id;  ///< A token's, `kFirst` or `kSecond`.
    std::int32_t type = 0;

    bool operator==(const Item&) const = default;
  };

  std::vector<Item> single{{kFirst}};
  std::vector<Item> pair{{kFirst}, {kSecond, 1}};

  bool trims_offsets = false;       ///< A token's offsets leave out its spaces,
  bool spares_first_space = false;  ///< but for one that the tokenizer put before the text.

  static InputTemplate of_bert(std::int32_t cls, std::int32_t sep);

  /// From the "post_processor" of a tokenizer.json. Throws `InputError` for one that Levin does not have.
  static InputTemplate read(const formats::JsonObject& file, std::int32_t vocabulary_size);

  /// A "post_processor" that `read` turns back into this.
  formats::Json to_json(const Vocabulary& vocabulary) const;

  /// How many tokens it adds.
  int overhead(bool is_pair) const { return static_cast<int>(is_pair ? pair.size() - 2 : single.size() - 1); }

  ModelInput fill(std::span<const std::int32_t> first,
                  std::optional<std::span<const std::int32_t>> second) const;

  bool operator==(const InputTemplate&) const = default;
};

}  // namespace levin::text
