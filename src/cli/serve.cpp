#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>

#include "cli/command.hpp"
#include "cli/option_names.hpp"
#include "cli/reporting.hpp"
#include "cli/task_flags.hpp"
#include "cli/terminal.hpp"
#include "server/api.hpp"

namespace levin::cli {
namespace {

constexpr const char* kKeyVariable = "LEVIN_API_KEY";

// A key that is empty was meant to be set, so it must not open the server to all.
std::string checked_key(std::string_view key, const std::string& source) {
  constexpr std::size_t kMostBytes = 4096;
  if (key.starts_with("\xef\xbb\xbf")) key.remove_prefix(3);
  key.remove_prefix(std::min(key.size(), key.find_first_not_of(" \t\r\n")));
  key = key.substr(0, key.find_last_not_of(" \t\r\n") + 1);
  if (key.empty() || key.size() > kMostBytes ||
      !std::ranges::all_of(key, [](char c) { return c > ' ' && c <= '~'; }))
    throw InputError(fmt::format("{} must hold the API key alone: one word of up to {} ASCII characters",
                                 source, kMostBytes));
  return std::string(key);
}

std::string api_key(const std::filesystem::path& file) {
  if (file.empty()) {
    const char* key = std::getenv(kKeyVariable);
    return key == nullptr ? "" : checked_key(key, kKeyVariable);
  }
  std::ifstream stream(file);
  std::string text(1 << 16, '\0');
  stream.read(text.data(), std::ssize(text));
  if (!stream.is_open() || stream.bad())
    throw InputError(
        fmt::format("cannot read {}: {}", file.string(), std::generic_category().message(errno)));
  text.resize(stream.gcount());
  return checked_key(text, file.string());
}

// Clients learn a folder's name, and not where it lies. A name on the hub is public already.
std::string public_name(const std::string& model) {
  if (std::error_code ignored; !std::filesystem::exists(model, ignored)) return model;
  const std::filesystem::path folder = std::filesystem::absolute(model).lexically_normal();
  return (folder.has_filename() ? folder : folder.parent_path()).filename();
}

struct Settings {
  std::string host = "127.0.0.1";
  int port = 8080;
  std::filesystem::path key_file;
  std::optional<int> payload_limit;
  Seconds timeout{10};
  server::AccessOptions access;
  server::ApiOptions api;
};

void read_flags(Flags& flags, InferenceFlags& inference, Settings& settings) {
  flags.add("--host", settings.host, "the address to listen on; 0.0.0.0 is open to the network")
      .placeholder("HOST");
  flags.add("--port", settings.port, "0 takes a free one").at_least(0);
  flags.add("--api-key-file", settings.key_file, "holds the key that clients must send")
      .shown_default("LEVIN_API_KEY, or none")
      .placeholder("FILE");
  flags
      .add("--allow-host", settings.access.hosts,
           "other names by which a server on loopback is reached, as behind a proxy")
      .shown_default("none")
      .placeholder("NAME");
  flags
      .add("--allow-origin", settings.access.origins,
           "pages that may call it from a browser, such as http://localhost:3000")
      .shown_default("none")
      .placeholder("ORIGIN");
  inference.add_call_flags({"--label", "--allow-no-answer", "--prompt", "--prompt-name"});
  flags.section("Limits");
  flags.add("--payload-limit", settings.payload_limit, "bytes in a request's body; more get 413")
      .shown_default("16000000, and 2000000 in one text")
      .at_least(1);
  flags.add("--max-client-batch-size", settings.api.max_client_batch_size, "texts in a request; more get 413")
      .at_least(1);
  flags
      .add("--max-concurrent-requests", settings.api.max_concurrent_requests,
           "requests that await their answers; more get 429")
      .at_least(1);
  flags.add("--max-queued-texts", settings.api.max_queued_texts, "texts in all of those; more get 429")
      .at_least(1);
  flags.add("--request-timeout", settings.timeout, "for a request to arrive; a slower one gets 408")
      .shown_default("10s");
  inference.parse();
  if (settings.host.empty())
    throw InputError("--host is empty; 127.0.0.1 is this machine alone, and 0.0.0.0 is all");
  if (settings.port > 65535) throw InputError("--port must be at most 65535");
  if (settings.timeout <= Seconds::zero() || settings.timeout > std::chrono::hours(1))
    throw InputError("--request-timeout must be above 0s, and at most 1h");

  if (settings.payload_limit)
    settings.api.max_body_bytes = settings.api.max_text_bytes = *settings.payload_limit;
  settings.access.api_key = api_key(settings.key_file);
  settings.access.hosts.push_back(settings.host);
  settings.api.model_name = public_name(inference.model());
  settings.api.batch_size = inference.options().batch_size;
  settings.api.on_failure = [](const std::string& cause) {
    print_err("levin: a request failed: {}\n", cause);
  };
}

int run(Flags& flags) {
  Settings settings;
  InferenceFlags inference(flags);
  read_flags(flags, inference, settings);
  server::HttpServer http(
      settings.host, settings.port,
      {.body_bytes = settings.api.max_body_bytes,
       .connections = 1024 + 2 * static_cast<std::size_t>(settings.api.max_concurrent_requests),
       .transit_bytes = std::max(8 * settings.api.max_body_bytes, settings.api.max_queued_bytes),
       .timeout = std::chrono::ceil<std::chrono::milliseconds>(settings.timeout)});
  settings.access.is_on_loopback = http.is_loopback();
  const server::Access access(settings.access);
  if (!http.is_loopback() && !access.has_key())
    warn(fmt::format("anyone who can reach {} can use the model. Set {}, or give --api-key-file", http.url(),
                     kKeyVariable));

  // The whole path, so that it can be told from the other words of a message.
  const auto folder = std::filesystem::absolute(
      models::find_model(inference.model(), download_with_progress(), models::ModelUse::encoder));
  settings.api.model_folder = (folder / "").parent_path();
  // A copy, since the model's files may be written over while it serves.
  const tasks::LoadedModel model(models::SavedModel::load(folder), inference.silent_options());
  server::Service service = server::service_for(model, {settings.api.model_name, inference.call()});
  for (auto& [route, reason] : service.reasons) reason = with_flags(reason);
  announce(model.own().info());
  warn_of_all(service.warnings);
  server::Api api(std::move(service), access, settings.api);
  const int signal = http.run(api, [&] {
    flags.json() ? print_json(JsonValue::object({{"url", http.url()}}))
                 : print_out("listening on {}\n", http.url());
    flush_output();
  });
  if (signal != 0) std::_Exit(128 + signal);  // Not even the batch under way is waited for.
  if (api.is_busy()) std::_Exit(0);           // Every client has gone, so no one wants that work.
  return 0;
}

}  // namespace

Command serve_command() {
  return {"serve", "answer HTTP requests with a model, as OpenAI's and Hugging Face's servers do",
          "levin serve --model runs/reviews\n"
          "levin serve --model sentence-transformers/all-MiniLM-L6-v2 --host 0.0.0.0 --api-key-file key.txt",
          run};
}

}  // namespace levin::cli
