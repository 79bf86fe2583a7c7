#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "core/scratch_folder.hpp"
#include "formats/table.hpp"

namespace levin::tasks {

/// A user's file as a table that can be read more than once. A pipe is copied. One JSON value is rewritten as
/// JSON Lines: a list of objects, SQuAD's articles, Label Studio's tasks or spaCy's pairs.
class RecordFile {
 public:
  enum class Pipes : std::uint8_t { copy, stream };

  RecordFile(const std::filesystem::path& path, const std::string& encoding, Pipes pipes = Pipes::copy);

  /// The file as it is, but for copying a pipe.
  explicit RecordFile(const std::filesystem::path& path);

  const std::filesystem::path& path() const { return path_; }

  /// For messages. It says so if their numbers count items rather than lines.
  const std::string& name() const { return name_; }

  /// These refer to this object.
  formats::TableOptions adapted(formats::TableOptions options) const;
  formats::TableReader open(formats::TableOptions options) const {
    return formats::TableReader(path_, adapted(std::move(options)));
  }

  const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  std::filesystem::path scratch_file(const char* name);
  void copy_pipe();
  void rewrite_json(const std::string& encoding);

  std::filesystem::path path_;
  std::string name_;
  bool is_rewritten_ = false;
  std::optional<ScratchFolder> scratch_;
  std::vector<std::string> warnings_;
};

}  // namespace levin::tasks
