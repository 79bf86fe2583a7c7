#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include "core/atomic_file.hpp"

namespace levin::hub {

/// Whether `name` has the form of a name on the Hugging Face hub: `model` or `owner/model`.
bool is_hub_name(std::string_view name);

/// `NAME` or `NAME@REVISION`.
struct ModelName {
  std::string repository;
  std::string revision = "main";  ///< A commit, a tag or a branch, such as "refs/pr/1".

  /// Nothing unless both parts are safe in a path.
  static std::optional<ModelName> parse(std::string_view text);
};

/// Whether a commit or an ETag is safe as the name of a file.
bool is_plain_identifier(std::string_view text);

/// Whether it is safe as a path, in a folder and in a URL: a file's name, perhaps after one folder's.
bool is_plain_path(std::string_view name);

/// The hub name of the model of which `folder` is a snapshot in a cache, or else an empty string.
std::string cached_name(const std::filesystem::path& folder);

/// The commit of such a snapshot, or else an empty string.
std::string cached_commit(const std::filesystem::path& folder);

/// Whether `folder` is such a snapshot, and the cache does not show that the model lacks this file.
bool may_be_uncached(const std::filesystem::path& folder, const std::string& file);

/// One model's part of the cache, in the layout that Hugging Face's own clients use:
///
///     blobs/<etag>                 the contents of a file
///     snapshots/<commit>/<file>    a link to its blob
///     .no_exist/<commit>/<file>    an empty mark: the commit has no such file
///     trees/<commit>.json          the files of a commit, which only those clients write
///     refs/<revision>              the commit that was last seen for a branch or a tag
///     .checked/<etag>              a blob's size and time when its hash was checked, which only Levin writes
class ModelCache {
 public:
  explicit ModelCache(const ModelName& name);

  /// Of the commit that the name's revision is, or was last seen to stand for.
  std::optional<std::filesystem::path> last_snapshot() const;
  void set_last_commit(const std::string& commit) const;

  /// Whether a file of a snapshot no longer has the hash that names its blob.
  bool has_changed(const std::filesystem::path& file) const;

  /// Moves the blob of such a file out of the way, and gives its new path. It may hold someone's edits.
  std::filesystem::path set_aside(const std::filesystem::path& file) const;

  std::filesystem::path snapshot(const std::string& commit) const { return folder_ / "snapshots" / commit; }

  bool known_absent(const std::string& commit, const std::string& file) const;

  /// A mark that is not sure counts for `may_be_uncached` alone. A cache that cannot be written gets none.
  void mark_absent(const std::string& commit, const std::string& file, bool is_sure) const;

  /// Puts a file into a snapshot. `fill` writes its contents, unless they are there already. It waits for
  /// another process that is fetching the same contents.
  void add(const std::string& commit, const std::string& file, const std::string& etag,
           const std::function<void(AtomicFile&)>& fill, const std::stop_token& stop) const;

 private:
  std::filesystem::path lock_path(const std::string& name) const;
  void mark_checked(const std::filesystem::path& blob) const;

  std::filesystem::path folder_;
  std::string revision_;
};

}  // namespace levin::hub
