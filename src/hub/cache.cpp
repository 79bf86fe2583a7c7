#include "hub/cache.hpp"

#include <algorithm>
#include <cstdio>
#include <fstream>

#include "core/fail.hpp"
#include "core/files.hpp"
#include "formats/json.hpp"
#include "hub/settings.hpp"

namespace levin::hub {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kFolderPrefix = "models--";
constexpr const char* kUnsureSuffix = ".unsure";

std::string folder_name(std::string name) {
  if (const std::size_t slash = name.find('/'); slash != std::string::npos) name.replace(slash, 1, "--");
  return name.insert(0, kFolderPrefix);
}

/// Holds the lock that Hugging Face's clients take too, until the file is closed.
auto lock_file(const fs::path& path, const std::stop_token& stop) {
  make_folder(path.parent_path());
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "ae"), std::fclose);
  if (!file) refuse("cannot write {}; set HF_HOME to a folder of your own", path.string());
  wait_for_lock(fileno(file.get()), stop);
  return file;
}

bool is_plain_file_name(std::string_view name) {
  if (name.empty() || name.size() > 96 || name.find("--") != name.npos || name.find("..") != name.npos)
    return false;
  for (const char edge : {name.front(), name.back()}) {
    if (edge == '.' || edge == '-') return false;
  }
  return std::ranges::all_of(name, [](char c) { return c == '.' || is_plain_identifier({&c, 1}); });
}

}  // namespace

bool is_hub_name(std::string_view name) { return is_plain_path(name); }

bool is_plain_path(std::string_view name) {
  const std::size_t slash = name.find('/');
  if (slash == std::string_view::npos) return is_plain_file_name(name);
  return is_plain_file_name(name.substr(0, slash)) && is_plain_file_name(name.substr(slash + 1));
}

bool is_plain_identifier(std::string_view text) {
  const auto plain = [](char c) {
    return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '-' || c == '_';
  };
  return !text.empty() && text.size() <= 128 && std::ranges::all_of(text, plain);
}

std::string cached_name(const fs::path& folder) {
  const fs::path snapshots = (folder / "").parent_path().parent_path();
  std::string name = snapshots.parent_path().filename();
  if (snapshots.filename() != "snapshots" || !name.starts_with(kFolderPrefix)) return "";
  name.erase(0, kFolderPrefix.size());
  if (const std::size_t dashes = name.find("--"); dashes != std::string::npos) name.replace(dashes, 2, "/");
  return name;
}

bool may_be_uncached(const fs::path& folder, const std::string& file) {
  if (cached_name(folder).empty()) return false;
  const fs::path snapshot = (folder / "").parent_path();
  const fs::path model = snapshot.parent_path().parent_path();
  const fs::path marks = model / ".no_exist" / snapshot.filename();
  if (is_present(marks / file) || is_present(marks / (file + kUnsureSuffix))) return false;
  const fs::path listing = model / "trees" / snapshot.filename().concat(".json");
  return !is_present(listing) ||
         formats::JsonObject::read(listing).get<formats::JsonObject>("files").has(file);
}

ModelCache::ModelCache(const std::string& name) : folder_(cache_root() / folder_name(name)) {}

std::optional<std::string> ModelCache::main_commit() const {
  std::error_code ignored;
  if (!fs::is_regular_file(folder_ / "refs/main", ignored)) return std::nullopt;
  std::string commit = read_file(folder_ / "refs/main");
  if (!is_plain_identifier(commit)) return std::nullopt;
  return commit;
}

std::optional<fs::path> ModelCache::main_snapshot() const {
  const std::optional<std::string> commit = main_commit();
  return commit ? std::optional(snapshot(*commit)) : std::nullopt;
}

void ModelCache::set_main_commit(const std::string& commit) const {
  if (main_commit() == commit) return;
  const auto lock = lock_file(folder_.parent_path() / ".locks" / folder_.filename() / "main.lock", {});
  make_folder(folder_ / "refs");
  write_file(folder_ / "refs/main", commit);
}

bool ModelCache::known_absent(const std::string& commit, const std::string& file) const {
  return is_present(folder_ / ".no_exist" / commit / file);
}

void ModelCache::mark_absent(const std::string& commit, const std::string& file, bool is_sure) const {
  const fs::path mark = folder_ / ".no_exist" / commit / (is_sure ? file : file + kUnsureSuffix);
  std::error_code ignored;
  fs::create_directories(mark.parent_path(), ignored);
  const std::ofstream empty(mark, std::ios::app);
}

void ModelCache::add(const std::string& commit, const std::string& file, const std::string& etag,
                     const std::function<void(AtomicFile&)>& fill, const std::stop_token& stop) const {
  const auto lock = lock_file(folder_.parent_path() / ".locks" / folder_.filename() / (etag + ".lock"), stop);
  const fs::path blob = folder_ / "blobs" / etag;
  const fs::path link = snapshot(commit) / file;
  std::error_code error;
  if (is_present(link)) return;
  if (!is_present(blob)) {
    make_folder(blob.parent_path());
    AtomicFile contents(blob);
    fill(contents);
    contents.commit();
  }
  make_folder(link.parent_path());
  fs::remove(link, error);  // It may dangle.
  fs::create_symlink(blob.lexically_relative(link.parent_path()), link, error);
  if (error) fs::rename(blob, link, error);  // Some file systems have no links.
  if (error) fail("cannot write {}: {}", link.string(), error.message());
}

}  // namespace levin::hub
