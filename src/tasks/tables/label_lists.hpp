#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

/// Labels as labelling tools and pandas write them for other tasks.
namespace levin::tasks {

/// The items of a flat list of quoted names or of numbers, as JSON, Python or NumPy prints it.
std::optional<std::vector<std::string>> list_items(std::string_view cell);

/// Whether there are several, and all are such as O, B-PER and I-PER.
bool are_tags(const std::vector<std::string>& items);

/// If the cell is no single label: what it is, and the task that fits. A list of one counts as its item.
std::optional<std::string> why_not_one_label(std::string_view cell);

}  // namespace levin::tasks
