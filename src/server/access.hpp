#pragma once

#include <string>
#include <vector>

#include "server/http.hpp"

namespace levin::server {

struct AccessOptions {
  std::string api_key;  ///< If it is empty, none is asked for.
  bool is_on_loopback = true;
  std::vector<std::string> hosts;    ///< Its names besides those of loopback, or "*".
  std::vector<std::string> origins;  ///< Of the pages that may call it from a browser, or "*".
};

/// Who may call the server. Any page that the user opens can reach loopback through their browser: directly,
/// which shows in the Origin, or by pointing its own name there, which shows in the Host. So a server that
/// has only loopback to guard it checks both.
class Access {
 public:
  /// Throws `InputError` for a host or an origin that no request could have.
  explicit Access(AccessOptions options);

  bool has_key() const { return !options_.api_key.empty(); }

  /// These throw `Refusal`.
  void expect_known_site(const Request& request) const;
  void expect_key(const Request& request) const;

  /// Whether it comes from a page of another origin, which may read the answer.
  bool is_shared_with(const Request& request) const;

  /// What CORS asks of any response to it.
  Headers cors_headers(const Request& request) const;

 private:
  bool is_own_origin(const Request& request) const;

  AccessOptions options_;
};

}  // namespace levin::server
