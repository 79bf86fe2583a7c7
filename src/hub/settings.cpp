#include "hub/settings.hpp"

#include <algorithm>
#include <initializer_list>
#include <optional>

#include "core/environment.hpp"
#include "core/fail.hpp"
#include "core/files.hpp"
#include "formats/cells.hpp"

namespace levin::hub {
namespace {

namespace fs = std::filesystem;

std::string value_of(const char* name) { return environment_variable(name).value_or(""); }

bool is_true(const char* name) {
  const std::string value = formats::folded(value_of(name));
  return value == "1" || value == "on" || value == "yes" || value == "true";
}

struct Place {
  const char* variable;
  const char* below;
};

// By the first of the variables that is set.
std::optional<fs::path> find_place(std::initializer_list<Place> places) {
  for (const auto& [variable, below] : places) {
    std::string path = value_of(variable);
    for (const std::string_view home : {"~/", "$HOME/", "${HOME}/"}) {
      if (path.starts_with(home)) path.replace(0, home.size() - 1, value_of("HOME"));
    }
    if (!path.empty()) return path + below;
  }
  return std::nullopt;
}

std::string checked_token(std::string_view text, const std::string& source) {
  text = formats::trimmed(text);
  if (std::ranges::any_of(text, [](char c) { return c <= ' ' || c > '~'; }))
    refuse("{} holds a space, a line break or another character that no token has", source);
  return std::string(text);
}

std::chrono::seconds seconds_in(const char* name, int fallback) {
  constexpr double kLongest = 1e6;
  const double seconds = formats::parse_number(value_of(name)).value_or(0);
  return std::chrono::seconds(seconds >= 1 ? static_cast<int>(std::min(seconds, kLongest)) : fallback);
}

}  // namespace

fs::path cache_root() {
  const auto root = find_place({{"HF_HUB_CACHE", ""},
                                {"HUGGINGFACE_HUB_CACHE", ""},
                                {"HF_HOME", "/hub"},
                                {"XDG_CACHE_HOME", "/huggingface/hub"},
                                {"HOME", "/.cache/huggingface/hub"}});
  if (!root) refuse("there is no place for downloaded models; set HF_HOME to a folder");
  return *root;
}

std::string hub_endpoint() {
  std::string endpoint = value_of("HF_ENDPOINT");
  while (endpoint.ends_with('/')) endpoint.pop_back();
  return endpoint.empty() ? "https://huggingface.co" : endpoint;
}

std::string access_token() {
  if (is_true("HF_HUB_DISABLE_IMPLICIT_TOKEN")) return {};
  for (const char* name : {"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"}) {
    if (std::string token = checked_token(value_of(name), name); !token.empty()) return token;
  }
  const auto stored = find_place({{"HF_TOKEN_PATH", ""},
                                  {"HF_HOME", "/token"},
                                  {"XDG_CACHE_HOME", "/huggingface/token"},
                                  {"HOME", "/.cache/huggingface/token"}});
  // On a shared HF_HOME, the token may be someone else's and closed to this user.
  const bool is_readable = stored && may_read(*stored);
  return is_readable ? checked_token(read_file(*stored), stored->string()) : "";
}

std::string offline_variable() {
  const char* name = value_of("HF_HUB_OFFLINE").empty() ? "TRANSFORMERS_OFFLINE" : "HF_HUB_OFFLINE";
  return is_true(name) ? name : "";
}

std::chrono::seconds header_timeout() { return seconds_in("HF_HUB_ETAG_TIMEOUT", 10); }

std::chrono::seconds download_timeout() { return seconds_in("HF_HUB_DOWNLOAD_TIMEOUT", 120); }

}  // namespace levin::hub
