#pragma once

#include <cstdint>
#include <string>
#include <string_view>

/// Numbers as people like to read them, whatever the locale.
namespace levin {

/// Such as "22,400".
std::string format_count(std::int64_t count);

/// Such as "1 row" or "1,200 rows".
std::string counted(std::int64_t count, std::string_view noun);

/// Such as "45s", "3m05s" or "2h10m".
std::string format_duration(double seconds);

/// Four significant digits, such as "7.281", "0.5000", "22,400" or "1.200e-05".
std::string format_figure(double value);

}  // namespace levin
