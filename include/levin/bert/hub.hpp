#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <stop_token>
#include <string>

#pragma GCC visibility push(default)

namespace levin::bert {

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
};

/// The folder of a BERT model in the Hugging Face cache, after downloading what is missing there. A cached
/// model also serves when the hub cannot be reached. It honours `HF_HOME`, `HF_HUB_CACHE`, `HF_ENDPOINT`,
/// `HF_TOKEN`, `HF_HUB_OFFLINE`, and the usual proxy and certificate variables.
///
/// Throws `InputError` for an unknown name, another architecture, or weights that are not in safetensors.
std::filesystem::path download_model(const std::string& name, const DownloadOptions& options = {});

}  // namespace levin::bert

#pragma GCC visibility pop
