#pragma once

#include <cstdint>
#include <functional>
#include <stop_token>
#include <string>

#include "levin/error.hpp"

#pragma GCC visibility push(default)

/// Downloads from the Hugging Face hub. `models::download_model` starts one.
namespace levin::hub {

struct DownloadProgress {
  std::string file;
  std::int64_t bytes = 0;
  std::int64_t total_bytes = 0;  ///< 0 if the server does not say.
};

struct DownloadOptions {
  int retries = 4;  ///< After failures in a row that may pass, such as a lost connection.

  /// Called on the caller's thread, many times a second while a file arrives.
  std::function<void(const DownloadProgress&)> on_progress;

  /// A request to stop ends the download with `Interrupted`.
  std::stop_token stop;

  /// Is told when the hub asks for a pause.
  WarningSink on_warning;
};

}  // namespace levin::hub

#pragma GCC visibility pop
