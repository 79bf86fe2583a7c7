#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <string_view>

#include "core/files.hpp"
#include "levin/error.hpp"
#include "support/paths.hpp"

/// A target takes any bytes. It may refuse them with `InputError`: any other way out is a finding.
namespace levin::testing {

/// Each target defines this. `folder` is new and empty.
void fuzz(std::string_view input, const TempDir& folder);

/// Takes the first line off an input. It says what the rest is, such as which file of a folder.
inline std::string_view take_heading(std::string_view& input) {
  const std::string_view heading = input.substr(0, input.find('\n'));
  input.remove_prefix(std::min(input.size(), heading.size() + 1));
  return heading;
}

/// Not with `std::filesystem::copy`, which fails when libFuzzer's timer interrupts it.
inline void copy_fixture(const std::filesystem::path& name, const TempDir& folder) {
  const auto fixture = source_dir() / "tests/fixtures" / name;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(fixture)) {
    if (entry.is_regular_file())
      folder.write(entry.path().lexically_relative(fixture), read_file(entry.path()));
  }
}

inline void require(bool condition) {
  if (!condition) std::abort();
}

}  // namespace levin::testing

// NOLINTNEXTLINE(readability-identifier-naming, misc-definitions-in-headers): a target is one source file
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) try {
  levin::testing::fuzz({reinterpret_cast<const char*>(data), size}, levin::testing::TempDir());
  return 0;
} catch (const levin::InputError&) {
  return 0;
}
