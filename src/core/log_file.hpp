#pragma once

#include <filesystem>
#include <string_view>
#include <utility>

#include "core/fail.hpp"
#include "core/files.hpp"

namespace levin {

/// A file that grows. Each piece goes straight to the system, so it outlives the process.
class LogFile {
 public:
  explicit LogFile(std::filesystem::path path)
      : path_(std::move(path)), file_(Descriptor::open_to_append(path_)) {
    if (!file_) refuse("cannot write {}: {}", path_.string(), last_error());
  }

  void append(std::string_view bytes) { expect_written(write_all(file_.get(), bytes)); }

  /// Makes what is written outlive the machine too.
  void sync() { expect_written(file_.sync()); }

 private:
  void expect_written(bool is_written) const {
    if (!is_written) fail("cannot write {}: {}", path_.string(), last_error());
  }

  std::filesystem::path path_;
  Descriptor file_;
};

}  // namespace levin
