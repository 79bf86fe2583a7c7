#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

/// Labels as labelling tools and pandas write them for other tasks.
namespace levin::tasks {

/// The items of a flat list of quoted names or of numbers, as JSON, Python or NumPy prints it.
std::optional<std::vector<std::string>> list_items(std::string_view cell);

/// Whether there are several, and all are such as O, B-PER and I-PER.
bool are_tags(const std::vector<std::string>& items);

/// The mark that plainly joins several labels in these different cells, as in "a#b" beside "b#a". Nothing if
/// there is a doubt, as with "food#price" beside "food#taste" and "drinks#price".
std::optional<char> separator_of(const std::set<std::string>& cells);

/// If the cell is no single label: what it is, and the task that fits. A list of one counts as its item.
std::optional<std::string> why_not_one_label(std::string_view cell);

}  // namespace levin::tasks
