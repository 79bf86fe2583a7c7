#pragma once

#include <string_view>

/// The files of `page/`, which the build copies into the program.
namespace levin::server {

extern const std::string_view kPageHtml;
extern const std::string_view kPageStyle;
extern const std::string_view kPageScript;

}  // namespace levin::server
