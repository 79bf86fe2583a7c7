#include "models/replacement.hpp"

#include <algorithm>
#include <array>
#include <ranges>

#include "core/atomic_file.hpp"
#include "core/checksum.hpp"
#include "core/fail.hpp"
#include "core/files.hpp"
#include "core/folders.hpp"
#include "core/listing.hpp"
#include "core/mapped_file.hpp"
#include "levin/files.hpp"
#include "levin/models/files.hpp"
#include "models/adapter.hpp"
#include "models/folder_files.hpp"
#include "models/sentence_modules.hpp"

namespace levin::models {
namespace {

namespace fs = std::filesystem;

constexpr const char* kHiddenFolder = ".levin-new";

constexpr const char* kPoolingFolder = "1_Pooling";

constexpr std::array kUsualFiles{kConfigFile,
                                 kWeightsFile,
                                 kShardIndexFile,
                                 kScopeFile,
                                 text::kVocabularyFile,
                                 text::kPipelineFile,
                                 text::kSettingsFile,
                                 text::kAddedTokensFile,
                                 text::kSpecialTokensFile,
                                 kAdapterFile,
                                 kAdapterWeightsFile,
                                 kModulesFile,
                                 kSentenceSettingsFile,
                                 "sentence_bert_config.json",
                                 "1_Pooling/config.json"};

// A file comes before those that it names.
Paths names_in(const fs::path& folder) {
  Paths names;
  const auto add = [&](const fs::path& name) {
    std::error_code absent;
    if (fs::is_regular_file(folder / name, absent) && std::ranges::count(names, name) == 0)
      names.push_back(name);
  };
  std::ranges::for_each(kUsualFiles, add);
  try {
    if (const auto modules = SentenceModules::load(folder))
      std::ranges::for_each(std::views::keys(modules->files), add);
    if (is_present(folder / kShardIndexFile))
      std::ranges::for_each(shards_listed_in(folder / kShardIndexFile), add);
  } catch (const InputError&) {
    return names;  // A damaged list names nothing.
  }
  return names;
}

// For a folder that holds only a new model.
Paths all_names_with_config_last(const fs::path& folder) {
  Paths names = files_matching(folder, "*");
  for (fs::path& name : names) name = name.lexically_relative(folder);
  std::ranges::partition(names, [](const fs::path& name) { return name != kConfigFile; });
  return names;
}

std::string fingerprint_in(const fs::path& folder) {
  const Paths names = names_in(folder);
  Checksum sum;
  for (const fs::path& name : names)
    sum.add(fmt::format("{} {}\n", name.string(), checksum(MappedFile(folder / name).bytes())));
  return names.empty() ? "" : to_hex(sum.value());
}

// The config goes first, and a list after what it names.
void remove_files(const fs::path& folder) {
  const Paths names = names_in(folder);
  remove_own_file(folder / kConfigFile);
  std::error_code ignored;
  for (const fs::path& name : std::views::reverse(names)) {
    remove_own_file(folder / name);
    if (name.has_parent_path()) fs::remove(folder / name.parent_path(), ignored);
  }
  fs::remove(folder / kPoolingFolder, ignored);  // A kill may have left it empty.
}

void remove_hidden(const fs::path& folder) {
  remove_file(folder / kHiddenFolder / kConfigFile);
  std::error_code ignored;
  fs::remove_all(folder / kHiddenFolder, ignored);
}

void copy_with_mode(const fs::path& from, const fs::path& to) {
  write_file(to, MappedFile(from).text());
  std::error_code ignored;
  fs::permissions(to, fs::status(from).permissions(), ignored);
}

// A link saves writing the weights twice.
void link_or_copy(const fs::path& from, const fs::path& to) {
  make_folder(to.parent_path());
  std::error_code error;
  fs::create_hard_link(from, to, error);
  if (!error) return sync_folder(to.parent_path());
  copy_with_mode(from, to);
}

void install_hidden(const fs::path& folder) {
  const fs::path hidden = folder / kHiddenFolder;
  if (is_present(hidden / kConfigFile)) {
    remove_files(folder);
    for (const fs::path& name : all_names_with_config_last(hidden))
      link_or_copy(hidden / name, folder / name);
  }
  remove_hidden(folder);
}

// As for any output, a file that is replaced keeps its mode, and one that is read-only is refused.
void take_modes(const fs::path& folder, const fs::path& hidden) {
  std::error_code ignored;
  for (const fs::path& name : names_in(folder)) {
    if (fs::is_symlink(folder / name, ignored)) continue;
    const AtomicFile probe(folder / name);
    fs::permissions(hidden / name, fs::status(folder / name).permissions(), ignored);
  }
}

}  // namespace

std::vector<fs::path> model_files(const fs::path& folder) {
  const fs::path current = current_folder(folder);
  Paths files = names_in(current);
  for (fs::path& file : files) file = current / file;
  return files;
}

fs::path current_folder(const fs::path& folder) {
  return is_present(folder / kHiddenFolder / kConfigFile) ? folder / kHiddenFolder : folder;
}

bool has_model(const fs::path& folder) {
  // One of the two configs is there at every moment, but either may go between two looks.
  return is_present(folder / kConfigFile) || is_present(folder / kHiddenFolder / kConfigFile) ||
         is_present(folder / kConfigFile);
}

// No file of a model changes while its config is there, and a config that is open cannot pass for a new one.
void read_whole(const fs::path& folder, const FolderAction& read) {
  constexpr int kMostTries = 100;
  for (int tries = 0; tries < kMostTries; ++tries) {
    const fs::path current = current_folder(folder);
    const Descriptor config = hold_file(current / kConfigFile);
    const auto is_replaced = [&] {
      if (current_folder(folder) != current) return true;
      return config ? !has_name(config.get(), resolved_path(current / kConfigFile)) : has_model(folder);
    };
    try {
      read(current);
      if (!is_replaced()) return;
    } catch (const Error&) {
      if (!is_replaced()) throw;
    }
  }
  fail("the model in {} was replaced each time that it was read", folder.string());
}

std::string fingerprint_of_files(const fs::path& folder) {
  std::string fingerprint;
  read_whole(folder, [&](const fs::path& current) { fingerprint = fingerprint_in(current); });
  return fingerprint;
}

void replace_model(const fs::path& folder, const FolderAction& write,
                   const std::function<void(const std::string&)>& before_commit) {
  make_folder(folder);
  const Descriptor turn = lock_folder(folder, {});
  install_hidden(folder);
  const fs::path hidden = folder / kHiddenFolder;
  // The model is drafted one level down, where no reader looks, and then moved up with its config last.
  const fs::path draft = hidden / "draft";
  try {
    make_folder(draft);
    write(draft);
    take_modes(folder, draft);
    if (before_commit) before_commit(fingerprint_in(draft));
    for (const fs::path& name : all_names_with_config_last(draft)) move_file(draft / name, hidden / name);
  } catch (...) {
    remove_hidden(folder);
    throw;
  }
  install_hidden(folder);
}

void copy_model(const fs::path& from, const fs::path& to) {
  const fs::path current = current_folder(from);
  for (const fs::path& name : names_in(current)) {
    make_folder((to / name).parent_path());
    copy_with_mode(current / name, to / name);
  }
}

void limit_access_like(const fs::path& folder, const SavedModel& source) {
  if (source.origin.empty() || !source.revision.empty()) return;
  const Paths sources = model_files(source.origin);
  for (const fs::path& file : files_matching(folder, "*")) limit_access(file, sources);
}

void remove_model(const fs::path& folder) {
  if (!is_present(folder)) return;
  remove_files(folder);
  remove_hidden(folder);
  std::error_code ignored;
  fs::remove(folder, ignored);
}

}  // namespace levin::models
