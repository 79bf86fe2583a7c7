#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "formats/table_options.hpp"

/// The parts in which a data set is published. Reading them as one table would train on the test rows.
namespace levin::formats {

/// For each of the names, the split that sets it apart from the others, or else an empty text. That is
/// "train", "validation" or "test" for names such as "dev.csv", "news/trainSet" and "testdata", and NAME for
/// the hub's shard "NAME-00000-of-00004". A word that all names have tells nothing.
std::vector<std::string> splits_of(const std::vector<std::string>& names);

/// Whether a file's or a folder's name says nothing but its split, as "train.csv" and "dev-2" do.
bool is_plain_split(std::string_view name);

/// The place of the `wanted` one among different `splits`. To score a model, either of the other two will do.
/// Throws `InputError`, which ends with `advice`, if there is not just one.
std::size_t choose_split(const std::vector<std::string>& splits, DataSplit wanted, std::string_view advice);

}  // namespace levin::formats
