#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "formats/rows/row_source.hpp"
#include "formats/table_writer.hpp"

/// Apache Arrow reads and writes Parquet. It is larger than all of Levin, so only the module in the folder
/// `module` links it, and only a run that meets such a file loads that.
namespace levin::formats {

using ByteSink = std::function<void(std::string_view bytes)>;

struct ArrowModule {
  /// Parquet, or Arrow's own file or stream. `name` is for messages.
  std::unique_ptr<RowSource> (*read)(const std::filesystem::path& file, const std::string& name);

  /// Writes Parquet.
  std::unique_ptr<TableWriter> (*write)(OutputLayout layout, ByteSink sink);
};

/// The module's one symbol, a function that gives a pointer to the above.
inline constexpr const char* kArrowEntry = "levin_arrow_module";

/// Whether a file that starts so is one that the module reads.
bool is_arrow(std::string_view start);

/// Throws `InputError`, with how to get it, if this build has none. `use` names the file that needs it.
const ArrowModule& arrow_module(const std::string& use);

}  // namespace levin::formats
