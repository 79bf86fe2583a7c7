#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "formats/line_reader.hpp"

/// What a file is, as far as its name and its first lines tell.
namespace levin::formats {

inline constexpr std::size_t kSampleLines = 1000;

/// Whole lines from the start of a file. They are valid until its reader moves on.
struct FirstLines {
  std::vector<std::string_view> lines;
  bool are_all = false;
};

/// From a pipe, it waits for only `awaited` lines, and takes what else has arrived.
FirstLines first_lines(LineReader& reader, std::size_t awaited = SIZE_MAX);

/// In lower case, and looking through that of a compressed file.
std::string extension_of(const std::filesystem::path& path);

bool has_table_extension(const std::filesystem::path& path);
bool has_yaml_extension(const std::filesystem::path& path);

/// That of Parquet, or of Arrow's own files.
bool has_arrow_extension(const std::filesystem::path& path);

/// For a file that is about to be read as plain lines: a warning if it looks like a table, and else nothing.
/// `awaited` is as above.
std::string warning_if_table(LineReader& reader, const std::filesystem::path& path,
                             std::size_t awaited = SIZE_MAX);

}  // namespace levin::formats
