#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "core/scratch_folder.hpp"
#include "formats/byte_source.hpp"

namespace levin::formats {

/// What messages call an input. "-" is standard input.
std::string name_of_input(const std::filesystem::path& path);

bool is_pipe(const std::filesystem::path& path);

/// An input that can be read more than once, and at any place. A copy goes with this object.
class StoredFile {
 public:
  /// A pipe is copied, and anything else stays where it is.
  explicit StoredFile(const std::filesystem::path& path);

  /// Copies what the source has left.
  explicit StoredFile(ByteSource& source) : name_(source.name()) { copy(source); }

  const std::filesystem::path& path() const { return path_; }
  const std::string& name() const { return name_; }

 private:
  void copy(ByteSource& source);

  std::filesystem::path path_;
  std::string name_;
  std::optional<ScratchFolder> scratch_;
};

}  // namespace levin::formats
