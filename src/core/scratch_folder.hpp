#pragma once

#include <filesystem>
#include <string_view>

#include "core/descriptor.hpp"

namespace levin {

/// A new folder that goes with the object. If its process is killed, the next one that is made with the same
/// parent and prefix removes it.
class ScratchFolder {
 public:
  ScratchFolder(const std::filesystem::path& parent, std::string_view prefix);
  ~ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
  Descriptor lock_;
};

/// `TMPDIR`, or else /tmp.
std::filesystem::path temporary_folder();

/// /dev/shm, or else the temporary folder.
std::filesystem::path shared_memory_folder();

}  // namespace levin
