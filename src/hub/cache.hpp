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

/// Whether a commit or an ETag is safe as the name of a file.
bool is_plain_identifier(std::string_view text);

/// Whether it is safe as a path, in a folder and in a URL: a file's name, perhaps after one folder's.
bool is_plain_path(std::string_view name);

/// The hub name of the model of which `folder` is a snapshot in a cache, or else an empty string.
std::string cached_name(const std::filesystem::path& folder);

/// Whether `folder` is such a snapshot, and the cache does not show that the model lacks this file.
bool may_be_uncached(const std::filesystem::path& folder, const std::string& file);

/// One model's part of the cache, in the layout that Hugging Face's own clients use:
///
///     blobs/<etag>                 the contents of a file
///     snapshots/<commit>/<file>    a link to its blob
///     .no_exist/<commit>/<file>    an empty mark: the commit has no such file
///     trees/<commit>.json          the files of a commit, which only those clients write
///     refs/main                    the commit that was last seen
class ModelCache {
 public:
  /// `name` must be a hub name.
  explicit ModelCache(const std::string& name);

  std::optional<std::string> main_commit() const;
  std::optional<std::filesystem::path> main_snapshot() const;
  void set_main_commit(const std::string& commit) const;

  std::filesystem::path snapshot(const std::string& commit) const { return folder_ / "snapshots" / commit; }

  bool known_absent(const std::string& commit, const std::string& file) const;

  /// A mark that is not sure counts for `may_be_uncached` alone. A cache that cannot be written gets none.
  void mark_absent(const std::string& commit, const std::string& file, bool is_sure) const;

  /// Puts a file into a snapshot. `fill` writes its contents, unless they are there already. It waits for
  /// another process that is fetching the same contents.
  void add(const std::string& commit, const std::string& file, const std::string& etag,
           const std::function<void(AtomicFile&)>& fill, const std::stop_token& stop) const;

 private:
  std::filesystem::path folder_;
};

}  // namespace levin::hub
