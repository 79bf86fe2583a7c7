#pragma once

#include <pjrt_c_api.h>

#include <filesystem>
#include <string>

extern PJRT_Api real;
extern PJRT_Api faulty;

/// Where this copy of the plugin is.
std::filesystem::path own_file();

/// Makes it write the calls that it gets to a file, or to standard error, if its name asks for that.
void add_tracing(const std::string& name);
