#include "hub/cache.hpp"

#include <algorithm>
#include <cstdio>
#include <fstream>

#include "core/fail.hpp"
#include "core/files.hpp"
#include "core/mapped_file.hpp"
#include "formats/json.hpp"
#include "formats/table_layout.hpp"
#include "hub/file_hash.hpp"
#include "hub/settings.hpp"

namespace levin::hub {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kFolderPrefix = "models--";
constexpr const char* kUnsureSuffix = ".unsure";
constexpr const char* kCheckedFolder = ".checked";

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

bool is_plain_revision(std::string_view revision) {
  const auto is_plain_part = [](const std::string& part) {
    const auto is_plain = [](char c) { return c == '.' || c == '+' || is_plain_identifier({&c, 1}); };
    return !part.empty() && !part.starts_with('.') && std::ranges::all_of(part, is_plain);
  };
  return revision.size() <= 200 && !revision.empty() && !revision.ends_with('/') &&
         std::ranges::all_of(formats::split_plainly(revision, '/'), is_plain_part);
}

// It changes whenever the file is written to.
std::string stamp_of(const fs::path& file) {
  std::error_code ignored;
  return fmt::format("{} {}", fs::file_size(file, ignored),
                     fs::last_write_time(file, ignored).time_since_epoch().count());
}

}  // namespace

std::optional<ModelName> ModelName::parse(std::string_view text) {
  const std::size_t at = text.find('@');
  ModelName name{std::string(text.substr(0, at))};
  if (at != std::string_view::npos) name.revision = text.substr(at + 1);
  if (!is_hub_name(name.repository) || !is_plain_revision(name.revision)) return std::nullopt;
  return name;
}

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

std::string cached_commit(const fs::path& folder) {
  return cached_name(folder).empty() ? "" : (folder / "").parent_path().filename().string();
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

ModelCache::ModelCache(const ModelName& name)
    : folder_(cache_root() / folder_name(name.repository)), revision_(name.revision) {}

fs::path ModelCache::lock_path(const std::string& name) const {
  return folder_.parent_path() / ".locks" / folder_.filename() / (name + ".lock");
}

std::optional<fs::path> ModelCache::last_snapshot() const {
  const fs::path reference = folder_ / "refs" / revision_;
  std::error_code ignored;
  const std::string commit = fs::is_regular_file(reference, ignored) ? read_file(reference) : revision_;
  if (!is_plain_identifier(commit) || !is_present(snapshot(commit))) return std::nullopt;
  return snapshot(commit);
}

void ModelCache::set_last_commit(const std::string& commit) const {
  if (last_snapshot() == snapshot(commit)) return;
  const auto lock = lock_file(lock_path("refs"), {});
  const fs::path reference = folder_ / "refs" / revision_;
  make_folder(reference.parent_path());
  write_file(reference, commit);
}

// Hashing large weights takes seconds, so a blob is hashed again only after it has been written to.
bool ModelCache::has_changed(const fs::path& file) const {
  std::error_code error;
  const fs::path blob = fs::canonical(file, error);
  if (error || !fs::equivalent(blob.parent_path(), folder_ / "blobs", error)) return false;
  std::string checked;
  std::getline(std::ifstream(folder_ / kCheckedFolder / blob.filename()), checked);
  if (checked == stamp_of(blob)) return false;
  const MappedFile contents(blob);
  FileHash hash(blob.filename(), std::ssize(contents.text()));
  hash.add(contents.text());
  if (!hash.matches()) return true;
  mark_checked(blob);
  return false;
}

// A cache that cannot be written gets no mark.
void ModelCache::mark_checked(const fs::path& blob) const {
  std::error_code ignored;
  fs::create_directories(folder_ / kCheckedFolder, ignored);
  std::ofstream(folder_ / kCheckedFolder / blob.filename()) << stamp_of(blob);
}

fs::path ModelCache::set_aside(const fs::path& file) const {
  std::error_code error;
  const fs::path blob = fs::weakly_canonical(file, error);
  fs::path kept = fs::path(blob).concat(".changed");
  fs::rename(blob, kept, error);
  if (error && is_present(blob)) {
    refuse(
        "{} is not the file that the hub gave out, and cannot be replaced: {}. Set HF_HOME to a folder of "
        "your own",
        file.string(), error.message());
  }
  return kept;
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
  const auto lock = lock_file(lock_path(etag), stop);
  const fs::path blob = folder_ / "blobs" / etag;
  const fs::path link = snapshot(commit) / file;
  std::error_code error;
  if (is_present(link)) return;
  if (is_present(blob) && has_changed(blob)) set_aside(blob);
  if (!is_present(blob)) {
    make_folder(blob.parent_path());
    AtomicFile contents(blob);
    fill(contents);
    contents.commit();
    mark_checked(blob);
  }
  make_folder(link.parent_path());
  fs::remove(link, error);  // It may dangle.
  fs::create_symlink(blob.lexically_relative(link.parent_path()), link, error);
  if (error) fs::rename(blob, link, error);  // Some file systems have no links.
  if (error) fail("cannot write {}: {}", link.string(), error.message());
}

}  // namespace levin::hub
