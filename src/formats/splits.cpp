#include "formats/splits.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "core/fail.hpp"
#include "core/listing.hpp"
#include "formats/cells.hpp"

namespace levin::formats {
namespace {

std::optional<std::string> usual_split_in(const std::string& name) {
  static const std::map<std::string, std::string> splits{
      {"train", "train"},      {"training", "train"}, {"validation", "validation"},
      {"valid", "validation"}, {"val", "validation"}, {"dev", "validation"},
      {"test", "test"},        {"testing", "test"},   {"eval", "test"}};
  for (std::size_t start = 0, end = 0; start < name.size(); start = end + 1) {
    end = std::min(name.find_first_of("-_. =0123456789", start), name.size());
    if (const auto found = splits.find(name.substr(start, end - start)); found != splits.end())
      return found->second;
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> split_in(std::string_view name) {
  const std::string key = folded(name);
  // A shard's split keeps its whole name, since "train_sft" and "train_gen" are two.
  if (matches_glob("*-[0-9][0-9][0-9][0-9][0-9]-of-[0-9][0-9][0-9][0-9][0-9]*", key)) {
    const std::size_t count = key.rfind("-of-");
    const std::string stem = key.substr(0, key.rfind('-', count - 1));
    return stem == "data" ? std::nullopt : std::optional(stem);
  }
  return usual_split_in(key);
}

std::string choose_split(const std::vector<std::string>& names, DataSplit wanted, std::string_view advice) {
  static const std::map<DataSplit, std::vector<std::string>> preferences{
      {DataSplit::unknown, {}},
      {DataSplit::train, {"train"}},
      {DataSplit::validation, {"validation", "test"}},
      {DataSplit::test, {"test", "validation"}}};
  for (const std::string& split : preferences.at(wanted)) {
    std::vector<std::string> found;
    for (const std::string& name : names) {
      if (name == split) return name;
      if (usual_split_in(folded(name)) == split) found.push_back(name);
    }
    if (found.size() == 1) return found.front();
    if (!found.empty()) break;
  }
  refuse("it has the splits \"{:.60}\"; {}", fmt::join(names, "\", \""), advice);
}

}  // namespace levin::formats
