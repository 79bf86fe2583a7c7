#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/table_options.hpp"

/// The parts in which a data set is published. Reading them as one table would train on the test rows.
namespace levin::formats {

/// "train", "validation" or "test", if a word of the name means one of them, as in "dev.csv" or
/// "news-train". Else the NAME of a shard "NAME-00000-of-00004".
std::optional<std::string> split_in(std::string_view name);

/// The one of several `names` that is the `wanted` split. To score a model, either of the other two will do.
/// Throws `InputError`, which ends with `advice`, if there is not just one.
std::string choose_split(const std::vector<std::string>& names, DataSplit wanted, std::string_view advice);

}  // namespace levin::formats
