#include "text/word_table.hpp"

#include <limits>

#include "core/fail.hpp"

namespace levin::text {

void WordTable::set(std::string_view key, std::int64_t value) {
  (*this)[{padded(key).data(), key.size()}] = value;
}

std::int64_t WordTable::value_of(std::string_view key) const {
  const std::int64_t* value = key.empty() ? nullptr : find({padded(key).data(), key.size()});
  return value == nullptr ? -1 : *value;
}

std::int64_t& WordTable::insert(std::string_view key, Ends ends) {
  if (keys_.size() + key.size() > std::numeric_limits<std::uint32_t>::max()) {
    refuse("the distinct words take over 4 GiB; use a part of the corpus");
  }
  const std::size_t offset = keys_.size() - kPadding;
  keys_.insert(offset, key);
  longest_key_ = std::max(longest_key_, key.size());
  entries_.push_back({ends, static_cast<std::uint32_t>(offset), static_cast<std::uint32_t>(key.size()), 0});

  // With three slots in four free, most searches for an absent piece end without a look at any entry.
  const bool grows = entries_.size() * 4 > slots_.size();
  if (grows) slots_.assign(slots_.size() * 2, 0);
  for (std::size_t index = grows ? 0 : entries_.size() - 1; index < entries_.size(); ++index) {
    slots_[locate(key_of(entries_[index]), entries_[index].ends)] = index + 1;
  }
  return entries_.back().value;
}

}  // namespace levin::text
