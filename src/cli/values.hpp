#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

// Text to typed values. Bad text is an `InputError` that says what was expected; `Flags` adds the flag.

namespace levin::cli {

using Seconds = std::chrono::duration<double>;

void read_value(std::string_view text, bool& value);
void read_value(std::string_view text, int& value);
void read_value(std::string_view text, std::int64_t& value);
void read_value(std::string_view text, std::uint64_t& value);
void read_value(std::string_view text, double& value);
void read_value(std::string_view text, std::string& value);
void read_value(std::string_view text, std::filesystem::path& value);
/// `90s`, `10m`, `2h`, `1.5d` or `1h30m`.
void read_value(std::string_view text, Seconds& value);

}  // namespace levin::cli
