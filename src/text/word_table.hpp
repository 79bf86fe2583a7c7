#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "formats/little_endian.hpp"

namespace levin::text {

/// A hash table from short strings to numbers, which keeps them in the order they came.
///
/// A key is compared as its first and last eight bytes, without a loop or a branch on its length. For that,
/// the `kPadding` bytes from a key's start must be readable, even if it is shorter.
class WordTable {
 public:
  static constexpr std::size_t kPadding = 8;

  /// A copy of `key` whose `substr(0, key.size())` is fit to be a key.
  static std::string padded(std::string_view key) { return std::string(key).append(kPadding, '\0'); }

  /// The value of a key that is not empty, or null.
  const std::int64_t* find(std::string_view key) const {
    const std::uint32_t slot = slots_[locate(key, Ends::of(key))];
    return slot == 0 ? nullptr : &entries_[slot - 1].value;
  }

  /// The value of most keys in a table that is not empty; -1 for the others, and for what is no key. It looks
  /// in one slot only and does not branch on what is there, so the cache misses of successive calls overlap.
  std::int64_t glance(std::string_view key) const {
    if (key.size() > 16) return -1;
    const Ends ends = Ends::of(key);
    const std::uint32_t slot = slots_[first_slot(key, ends)];
    const Entry& entry = entries_[slot - static_cast<std::uint32_t>(slot != 0)];
    return entry.value | -static_cast<std::int64_t>(!entry.looks_like(key, ends));
  }

  /// The value of a key that is not empty. A new one starts at 0.
  std::int64_t& operator[](std::string_view key) {
    const Ends ends = Ends::of(key);
    const std::uint32_t slot = slots_[locate(key, ends)];
    return slot == 0 ? insert(key, ends) : entries_[slot - 1].value;
  }

  /// These two take keys without padding. The second gives -1 for one that is empty or absent.
  void set(std::string_view key, std::int64_t value);
  std::int64_t value_of(std::string_view key) const;

  std::size_t size() const { return entries_.size(); }
  std::size_t longest_key() const { return longest_key_; }
  std::string_view key(std::size_t index) const { return key_of(entries_[index]); }
  std::int64_t value(std::size_t index) const { return entries_[index].value; }

 private:
  static std::uint64_t load(const char* bytes) { return formats::load<std::uint64_t>(bytes); }

  struct Ends {
    std::uint64_t head, tail;

    static Ends of(std::string_view key) {
      const std::size_t used = std::min<std::size_t>(key.size(), 8);
      const std::uint64_t mask = ~std::uint64_t{0} >> (64 - 8 * used);
      return {load(key.data()) & mask, load(key.data() + key.size() - used) & mask};
    }
  };

  struct Entry {
    Ends ends;
    std::uint32_t offset, length;
    std::int64_t value;

    /// For a key of up to 16 bytes, this is equality.
    bool looks_like(std::string_view key, Ends other) const {
      return ((ends.head ^ other.head) | (ends.tail ^ other.tail) | (length ^ key.size())) == 0;
    }
  };

  std::string_view key_of(const Entry& entry) const { return {keys_.data() + entry.offset, entry.length}; }

  std::size_t first_slot(std::string_view key, Ends ends) const {
    constexpr std::uint64_t kOdd = 0x9e3779b97f4a7c15U;
    std::uint64_t hash = (ends.head + key.size()) * kOdd;
    for (std::size_t at = 8; at + 8 < key.size(); at += 8)
      hash = (std::rotl(hash, 29) ^ load(&key[at])) * kOdd;
    hash = (std::rotl(hash, 29) ^ ends.tail) * kOdd;
    return (hash >> 32) & (slots_.size() - 1);
  }

  /// The slot that holds `key`, or the free one where it belongs.
  std::size_t locate(std::string_view key, Ends ends) const {
    for (std::size_t place = first_slot(key, ends);; place = (place + 1) & (slots_.size() - 1)) {
      if (slots_[place] == 0) return place;
      const Entry& entry = entries_[slots_[place] - 1];
      if (entry.looks_like(key, ends) && (key.size() <= 16 || key_of(entry) == key)) return place;
    }
  }

  std::int64_t& insert(std::string_view key, Ends ends);

  std::vector<std::uint32_t> slots_ = std::vector<std::uint32_t>(16);  // an entry's index plus 1, or 0
  std::vector<Entry> entries_;
  std::string keys_ = padded("");
  std::size_t longest_key_ = 0;
};

}  // namespace levin::text
