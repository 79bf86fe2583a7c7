#include "server/access.hpp"

#include <fmt/core.h>
#include <openssl/crypto.h>

#include <algorithm>

#include "levin/error.hpp"
#include "server/lower_case.hpp"
#include "server/refusal.hpp"

namespace levin::server {
namespace {

constexpr std::string_view kAfterScheme = "://";

/// The parts of "name:port", in lower case. The port may be absent.
struct Authority {
  explicit Authority(std::string_view text) {
    const std::size_t colon = text.find_last_not_of("0123456789");
    const bool has_port = colon != text.npos && text[colon] == ':';
    if (has_port) port = text.substr(colon + 1);
    name = lower_case(has_port ? text.substr(0, colon) : text);
    if (name.ends_with('.')) name.pop_back();
  }

  bool is_loopback() const {
    return name == "localhost" || name.ends_with(".localhost") || name == "[::1]" ||
           (name.starts_with("127.") && name.find_first_not_of("0123456789.") == name.npos);
  }

  std::string name;
  std::string port;
};

bool allows(const std::vector<std::string>& allowed, const std::string& name) {
  return std::ranges::count(allowed, name) > 0 || std::ranges::count(allowed, "*") > 0;
}

bool is_one_name(std::string_view text) { return !text.empty() && text.find_first_of("/*, ") == text.npos; }

std::string checked_host(const std::string& host) {
  if (host != "*" && !is_one_name(host))
    throw InputError(fmt::format(R"(`allow_host` takes names such as ml.example.com, not "{}")", host));
  return Authority(host).name;
}

// As a browser writes it: in lower case, with no slash at its end, and without the scheme's usual port.
std::string checked_origin(const std::string& given) {
  if (given == "*") return given;
  std::string origin = lower_case(given);
  if (origin.ends_with('/')) origin.pop_back();
  const std::size_t scheme_end = origin.find(kAfterScheme);
  if (scheme_end == origin.npos || !is_one_name(origin.substr(scheme_end + kAfterScheme.size()))) {
    throw InputError(fmt::format(
        R"(`allow_origin` takes a page's scheme, host and port, such as http://localhost:3000, not "{}")",
        given));
  }
  if ((origin.starts_with("http:") && origin.ends_with(":80")) ||
      (origin.starts_with("https:") && origin.ends_with(":443")))
    origin.resize(origin.rfind(':'));
  return origin;
}

}  // namespace

Access::Access(AccessOptions options) : options_(std::move(options)) {
  for (std::string& host : options_.hosts) host = checked_host(host);
  for (std::string& origin : options_.origins) origin = checked_origin(origin);
}

void Access::expect_known_site(const Request& request) const {
  if (has_key() || !options_.is_on_loopback) return;
  // Every browser sends a Host.
  if (const Authority host(request.host);
      !request.host.empty() && !host.is_loopback() && !allows(options_.hosts, host.name)) {
    throw Refusal(403,
                  "the request's Host is not a name of this server; start the server with --allow-host NAME, "
                  "or with an API key");
  }
  if (!request.origin.empty() && !is_own_origin(request) && !is_shared_with(request))
    throw Refusal(403, "the request's Origin is another site; start the server with --allow-origin ORIGIN");
}

bool Access::is_own_origin(const Request& request) const {
  if (!request.origin.starts_with("http://") && !request.origin.starts_with("https://")) return false;
  const Authority page(request.origin.substr(request.origin.find(kAfterScheme) + kAfterScheme.size()));
  const Authority host(request.host);
  if (page.port == host.port && (page.name == host.name || (page.is_loopback() && host.is_loopback())))
    return true;
  // A proxy may have put its own Host in the place of the browser's.
  return page.port.empty() && !page.is_loopback() && std::ranges::count(options_.hosts, page.name) > 0;
}

void Access::expect_key(const Request& request) const {
  constexpr std::string_view kScheme = "bearer ";
  const std::string& key = options_.api_key;
  const std::string_view given = request.authorization;
  const bool holds_key = given.size() == kScheme.size() + key.size() &&
                         lower_case(given.substr(0, kScheme.size())) == kScheme &&
                         CRYPTO_memcmp(given.data() + kScheme.size(), key.data(), key.size()) == 0;
  if (has_key() && !holds_key)
    throw Refusal(401, R"(the server needs its API key, in the header "Authorization: Bearer KEY")");
}

bool Access::is_shared_with(const Request& request) const {
  return !request.origin.empty() && allows(options_.origins, lower_case(request.origin));
}

Headers Access::cors_headers(const Request& request) const {
  if (options_.origins.empty()) return {};
  Headers headers{{"Vary", "Origin"}};
  if (!is_shared_with(request)) return headers;
  headers.emplace_back("Access-Control-Allow-Origin", request.origin);
  headers.emplace_back("Access-Control-Expose-Headers", "X-Truncated-Texts, Retry-After");
  if (request.method != "OPTIONS") return headers;
  headers.emplace_back("Access-Control-Allow-Methods", "GET, POST");
  // The star does not stand for Authorization.
  headers.emplace_back("Access-Control-Allow-Headers", "Authorization, Content-Type, *");
  headers.emplace_back("Access-Control-Allow-Private-Network", "true");
  headers.emplace_back("Access-Control-Max-Age", "600");
  return headers;
}

}  // namespace levin::server
