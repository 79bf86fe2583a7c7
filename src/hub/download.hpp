#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include "levin/hub.hpp"

namespace levin::hub {

/// One commit of a repository, while it is being downloaded.
class Snapshot {
 public:
  /// Brings a file into `folder()`. False if the commit has no such file.
  virtual bool fetch(const std::string& file) = 0;

  /// Asks for a file without fetching it.
  virtual bool offers(const std::string& file) = 0;

  virtual std::filesystem::path folder() const = 0;

 protected:
  ~Snapshot() = default;
};

/// What a caller wants of a repository.
struct WantedFiles {
  /// One that it should have. The hub's answer for it names the commit.
  std::string first;

  /// Whether a folder in the cache has all that is needed, and so serves without the hub.
  std::function<bool(const std::filesystem::path& folder)> are_in;

  std::function<void(Snapshot& snapshot)> fetch;

  /// They are only a part of a model, so a whole one of an earlier commit stays the one that serves offline.
  bool are_partial = false;
};

/// The folder of `NAME` or `NAME@REVISION` in the Hugging Face cache, after downloading what is missing
/// there.
std::filesystem::path download(const std::string& name, const WantedFiles& wanted,
                               const DownloadOptions& options);

}  // namespace levin::hub
