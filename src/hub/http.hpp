#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>

namespace levin::hub {

struct HttpRequest {
  std::string url;

  /// Gets the resource's bytes from `offset` on. Without it, only the headers are asked for.
  std::function<void(std::string_view)> on_bytes;
  std::int64_t offset = 0;
};

struct HttpResponse {
  long status = 0;                             ///< 0 if the exchange did not end well.
  std::string failure;                         ///< Why not.
  std::map<std::string, std::string> headers;  ///< By lower-case name.
  std::string redirect;                        ///< A whole URL.
  std::chrono::seconds retry_after{0};         ///< How long the server asks to be left alone.

  std::string header(const std::string& name) const;
  bool ok() const { return status == 200 || status == 206; }
  bool may_pass() const { return status == 0 || status == 408 || status == 429 || status >= 500; }
  bool is_denied() const { return status == 401 || status == 403; }

  /// The status, with the hub's own message if it has sent one.
  std::string describe() const;
};

/// Talks to one server, and to those it redirects to. Only that one ever gets the token.
class HttpClient {
 public:
  HttpClient(const std::string& endpoint, std::string token, std::stop_token stop);

  /// Follows redirects. A request for headers stops at one that describes the file it leads to.
  HttpResponse send(HttpRequest request);

  /// The server's scheme, host and port, which hold no secret.
  const std::string& origin() const { return origin_; }

  /// Later requests have no token. False if there was none.
  bool drop_token() { return !std::exchange(token_, {}).empty(); }

 private:
  HttpResponse send_once(const HttpRequest& request);

  std::string origin_;
  std::string token_;
  std::stop_token stop_;
  std::unique_ptr<void, void (*)(void*)> curl_;
};

}  // namespace levin::hub
