#include "formats/table_folder.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <map>
#include <set>

#include "core/fail.hpp"
#include "core/files.hpp"
#include "formats/cells.hpp"
#include "formats/file_list.hpp"
#include "formats/splits.hpp"
#include "formats/table_start.hpp"

namespace levin::formats {
namespace {

namespace fs = std::filesystem;

// What is published beside a data set's rows, and says what they are. `root` has all the files.
bool describes_data(const fs::path& file, const fs::path& root) {
  constexpr auto kNames =
      std::to_array<std::string_view>({"dataset_info.json", "dataset_infos.json", "dataset_dict.json",
                                       "dataset-metadata.json", "state.json"});
  const bool is_notice =
      file.stem() == "README" || file.stem() == "LICENSE" || folded(file.filename().string()) == "readme.md";
  return (is_notice && file.parent_path() == root) ||
         std::ranges::count(kNames, file.filename().native()) > 0;
}

bool is_conll(const fs::path& file) { return extension_of(file).starts_with(".conll"); }
bool is_shard(const fs::path& file) { return has_table_extension(file) || is_conll(file); }

// A run's folder may lie in the folder that it trains on.
void drop_runs(const fs::path& folder, Paths& files) {
  std::set<fs::path> runs;
  for (const fs::path& file : files) {
    if (file.filename() == "levin.lock" || file.filename() == "run.json")
      runs.insert(file.parent_path() / "");
  }
  runs.erase(folder / "");
  for (const fs::path& run : runs)
    std::erase_if(files, [&](const fs::path& file) { return file.native().starts_with(run.native()); });
}

fs::path common_folder(const Paths& files) {
  fs::path folder = files.front().parent_path();
  for (const fs::path& file : files) {
    while (!folder.empty() && !file.native().starts_with((folder / "").native()))
      folder = folder == folder.parent_path() ? fs::path() : folder.parent_path();
  }
  return folder;
}

Cells parts_below(const fs::path& root, const fs::path& file) {
  const fs::path relative = root.empty() ? file : file.lexically_relative(root);
  return {relative.begin(), relative.end()};
}

// The part of a file's path that may name its split. A class may be called "training", so among texts only a
// second folder can, and in a path such as "label=train/" only the name of a split does.
std::string name_for_split(Cells parts, bool is_text) {
  if (is_text) parts.resize(parts.size() > 2 ? 2 : 0);
  std::erase_if(parts, [](const std::string& part) {
    const std::size_t sign = part.find('=');
    return sign != std::string::npos &&
           (folded(part.substr(0, sign)) == "label" || !is_plain_split(part.substr(sign + 1)));
  });
  return fmt::format("{}", fmt::join(parts, "/"));
}

Cells splits_in(const TableFolder& folder) {
  Cells names;
  for (const fs::path& file : folder.files)
    names.push_back(name_for_split(parts_below(folder.root, file), folder.holds_texts));
  Cells splits = splits_of(names);
  // Texts have splits only if all that lie deep enough have one.
  for (std::size_t i = 0; folder.holds_texts && i < names.size(); ++i) {
    if (!names[i].empty() && splits[i].empty()) return Cells(names.size());
  }
  return splits;
}

// Files such as "train.txt" and "test.txt" are no single texts.
bool are_named_as_splits(const Paths& files) {
  Cells names;
  for (const fs::path& file : files) names.push_back(file.filename());
  return 2 * std::ranges::count(splits_of(names), "") < std::ssize(files) ||
         (files.size() == 1 && is_plain_split(names.front()));
}

// "9" comes before "10".
bool comes_before(std::string_view a, std::string_view b) {
  constexpr std::string_view kDigits = "0123456789";
  const auto at = static_cast<std::size_t>(std::ranges::mismatch(a, b).in1 - a.begin());
  const auto digits = [&](std::string_view name) {
    return std::min(name.find_first_not_of(kDigits, at), name.size()) - at;
  };
  const bool in_number =
      (at > 0 && kDigits.find(a[at - 1]) != std::string_view::npos) || (digits(a) > 0 && digits(b) > 0);
  return in_number && digits(a) != digits(b) ? digits(a) < digits(b) : a < b;
}

std::string without_percent_escapes(std::string_view text) {
  std::string plain;
  for (std::size_t at = 0; at < text.size(); ++at) {
    unsigned byte = 0;
    const bool is_escape =
        text[at] == '%' && at + 2 < text.size() &&
        std::from_chars(&text[at + 1], &text[at + 2] + 1, byte, 16).ptr == &text[at + 2] + 1;
    plain += is_escape ? static_cast<char>(byte) : text[at];
    if (is_escape) at += 2;
  }
  return plain;
}

void leave_out(const Paths& files, std::string_view reason, TableFolder& folder) {
  if (files.empty()) return;
  folder.warnings.push_back(fmt::format("{}: files that {} are left out: {}, such as {}", folder.name, reason,
                                        files.size(), files.front().string()));
}

// A pattern says that its files belong together, so it is refused where a folder would give one split. For a
// score there is no doubt which one is meant.
void keep_one_split(DataSplit wanted, bool is_glob, TableFolder& folder) {
  const Cells own_splits = splits_in(folder);
  std::map<std::string, Paths> splits;
  bool are_plain = true;
  for (std::size_t i = 0; i < folder.files.size(); ++i) {
    splits[own_splits[i]].push_back(folder.files[i]);
    are_plain = are_plain && (own_splits[i].empty() ||
                              std::ranges::any_of(parts_below(folder.root, folder.files[i]), is_plain_split));
  }
  if (splits.size() == 1) return;
  const Paths others = std::move(splits[""]);
  splits.erase("");
  // Beside "sales_tickets.csv", "dev_tickets.csv" is no split.
  const bool is_doubtful = !others.empty() && !are_plain && !folder.holds_texts;
  const bool is_for_score = wanted == DataSplit::test;
  if (is_doubtful && is_for_score && splits.contains("train")) {
    refuse("{}: {} is named like a training split, and {} like no split; name each file to score",
           folder.name, splits["train"].front().filename().string(), others.front().filename().string());
  }
  if (is_glob && is_doubtful) return;
  if (is_doubtful) {
    refuse(
        "{}: {} is named like a split, and {} is not; name the files to read by a pattern in quotes, such as "
        "'*{}'",
        folder.name, splits.begin()->second.front().filename().string(), others.front().filename().string(),
        others.front().extension().string());
  }
  Cells names;
  for (const auto& [name, files] : splits) names.push_back(name);
  try {
    folder.split = names[choose_split(
        names, is_glob && !is_for_score ? DataSplit::unknown : wanted,
        "name the files of one, by their folder or by a pattern in quotes such as 'data/test-*'")];
  } catch (const InputError& error) {
    refuse("{}: {}", folder.name, error.what());
  }
  leave_out(others, "belong to no split", folder);
  folder.files = std::move(splits[folder.split]);
  folder.root = common_folder(folder.files);
}

// The hub keeps each of a data set's configurations in a folder, with splits of its own.
void expect_one_data_set(const TableFolder& folder) {
  for (const fs::path& file : folder.files) {
    const Cells parts = parts_below(folder.root, file);
    if (parts.size() > 1 && parts.front().find('=') == std::string::npos &&
        std::ranges::any_of(parts, is_plain_split))
      refuse("{} holds several data sets; name the folder of one, such as {}", folder.name,
             (folder.root / parts.front()).string());
  }
}

}  // namespace

bool is_folder_or_glob(const fs::path& path) {
  std::error_code absent;
  return fs::is_directory(path, absent) ||
         (!is_present(path) && path.native().find_first_of("*?[") != std::string::npos);
}

TableFolder::TableFolder(const fs::path& folder_or_glob, DataSplit wanted)
    : name(folder_or_glob.string()), files(FileList().add(name)) {
  std::error_code absent;
  const bool is_folder = fs::is_directory(folder_or_glob, absent);
  drop_runs(is_folder ? folder_or_glob : common_folder(files), files);
  if (!files.empty()) root = common_folder(files);
  std::erase_if(files, [&](const fs::path& file) { return describes_data(file, root); });
  if (files.empty()) refuse("{} holds no table and no texts", name);

  // Spark leaves a marker and checksums beside its shards, and a data set may come with its images.
  const bool has_shards = std::ranges::any_of(files, has_arrow_extension) ||
                          std::ranges::any_of(files, is_conll) ||
                          2 * std::ranges::count_if(files, is_shard) >= std::ssize(files);
  if (has_shards) std::erase_if(files, std::not_fn(is_shard));
  holds_texts = !has_shards && !are_named_as_splits(files);
  root = common_folder(files);
  keep_one_split(wanted, !is_folder, *this);
  if (is_folder && !holds_texts) expect_one_data_set(*this);

  const auto has_no_class = [&](const fs::path& file) { return class_of(file).empty(); };
  if (holds_texts && !std::ranges::all_of(files, has_no_class)) {
    const auto loose = std::ranges::stable_partition(files, std::not_fn(has_no_class));
    leave_out({loose.begin(), loose.end()}, "lie in no class's folder", *this);
    files.erase(loose.begin(), loose.end());
  }
  // Texts that were numbered before they were sorted into classes keep that order.
  const auto key = [&](const fs::path& file) {
    return std::string_view(file.native()).substr(holds_texts ? file.native().rfind('/') + 1 : 0);
  };
  std::ranges::stable_sort(files, comes_before, key);
  name += fmt::format(" ({}{}{} file{})", split, split.empty() ? "" : ", ", files.size(),
                      files.size() == 1 ? "" : "s");
}

std::string TableFolder::class_of(const fs::path& file) const {
  const Cells parts = parts_below(root, file);
  constexpr auto kNoClass =
      std::to_array<std::string_view>({"unsup", "unsupervised", "unlabeled", "unlabelled"});
  return parts.size() > 1 && std::ranges::count(kNoClass, folded(parts.front())) == 0 ? parts.front() : "";
}

std::vector<std::pair<std::string, std::string>> TableFolder::partition_of(const fs::path& file) const {
  std::vector<std::pair<std::string, std::string>> columns;
  for (const std::string& part : parts_below(root, file.parent_path())) {
    const std::size_t sign = part.find('=');
    if (sign == std::string::npos) continue;
    const std::string value = without_percent_escapes(std::string_view(part).substr(sign + 1));
    columns.emplace_back(part.substr(0, sign), value == "__HIVE_DEFAULT_PARTITION__" ? "" : value);
  }
  return columns;
}

std::vector<std::string> warnings_of_joined_splits(const Paths& files) {
  if (files.empty()) return {};
  const fs::path root = common_folder(files);
  Cells names;
  for (const fs::path& file : files) names.push_back(name_for_split(parts_below(root, file), false));
  const Cells splits = splits_of(names);
  const auto train = std::ranges::find(splits, "train");
  const auto other = std::ranges::find_if(
      splits, [](const std::string& split) { return split == "test" || split == "validation"; });
  // Among many texts, a few have such a word in their names by chance.
  if (train == splits.end() || other == splits.end() ||
      2 * std::ranges::count(splits, "") >= std::ssize(splits))
    return {};
  return {
      fmt::format("{} and {} are named like a training and a {} split, and both are read; to keep them "
                  "apart, name the files of one",
                  files[train - splits.begin()].string(), files[other - splits.begin()].string(), *other)};
}

}  // namespace levin::formats
