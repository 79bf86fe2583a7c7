#pragma once

#include <chrono>
#include <filesystem>
#include <string>

/// The environment variables and files of Hugging Face's own clients, read as they read them.
namespace levin::hub {

std::filesystem::path cache_root();

/// Without a slash at its end.
std::string hub_endpoint();

/// Empty if there is none.
std::string access_token();

/// The variable that forbids downloads, or nothing.
std::string offline_variable();

/// How long an answer's headers may take, and how long a download may stall.
std::chrono::seconds header_timeout();
std::chrono::seconds download_timeout();

}  // namespace levin::hub
