#include "hub/http.hpp"

#include <curl/curl.h>

#include <algorithm>
#include <charconv>
#include <exception>
#include <optional>

#include "core/environment.hpp"
#include "core/fail.hpp"
#include "hub/settings.hpp"

namespace levin::hub {
namespace {

constexpr int kMaxRedirects = 10;
constexpr std::int64_t kMostUnwantedBytes = 1 << 20;

std::string origin_of(const std::string& url) {
  const std::unique_ptr<CURLU, void (*)(CURLU*)> parsed(curl_url(), curl_url_cleanup);
  if (curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0) != CURLUE_OK) return {};
  const auto part = [&](CURLUPart which) {
    char* text = nullptr;
    curl_url_get(parsed.get(), which, &text, CURLU_DEFAULT_PORT);
    const std::unique_ptr<char, void (*)(void*)> owned(text, curl_free);
    return std::string(text != nullptr ? text : "");
  };
  const std::string scheme = part(CURLUPART_SCHEME);
  if (scheme != "http" && scheme != "https") return {};
  return fmt::format("{}://{}:{}", scheme, part(CURLUPART_HOST), part(CURLUPART_PORT));
}

CURL* open_handle() {
  static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  CURL* curl = started == CURLE_OK ? curl_easy_init() : nullptr;
  if (curl == nullptr) fail("cannot start libcurl");
  return curl;
}

// libcurl reads the proxy variables by itself, but leaves these to its callers. The last one set wins.
void trust_certificates(CURL* curl) {
  for (const auto& [name, option] : {std::pair{"SSL_CERT_DIR", CURLOPT_CAPATH},
                                     {"SSL_CERT_FILE", CURLOPT_CAINFO},
                                     {"CURL_CA_BUNDLE", CURLOPT_CAINFO},
                                     {"REQUESTS_CA_BUNDLE", CURLOPT_CAINFO}}) {
    const std::string value = environment_variable(name).value_or("");
    if (!value.empty()) curl_easy_setopt(curl, option, value.c_str());
  }
}

std::optional<std::int64_t> number_after(std::string_view prefix, std::string_view text) {
  const std::size_t at = text.find(prefix);
  if (at == std::string_view::npos) return std::nullopt;
  text.remove_prefix(at + prefix.size());
  std::int64_t number = 0;
  const bool is_number = std::from_chars(text.data(), text.data() + text.size(), number).ec == std::errc();
  return is_number && number >= 0 ? std::optional(number) : std::nullopt;
}

// The hub's own header is `RateLimit: "resolvers";r=0;t=55`, with the seconds until the quota is renewed.
std::chrono::seconds pause_asked_for(CURL* curl, const HttpResponse& response) {
  curl_off_t seconds = 0;
  curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &seconds);
  if (seconds <= 0 && response.status == 429)
    seconds = number_after(";t=", response.header("ratelimit")).value_or(0);
  return std::chrono::seconds(std::max<curl_off_t>(seconds, 0));
}

/// What libcurl's callbacks share during one exchange.
struct Exchange {
  CURL* curl;
  const HttpRequest& request;
  const std::stop_token& stop;
  HttpResponse response;
  std::int64_t received = 0;
  std::exception_ptr error;

  void take_body(std::string_view bytes) {
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &response.status);
    if (!response.ok()) {
      received += std::ssize(bytes);
      if (received > kMostUnwantedBytes)
        fail("the server's answer with {} does not end", response.describe());
      return;
    }
    // A server that knows no ranges answers 200, and starts again from the first byte.
    const std::optional<std::int64_t> first =
        response.status == 200 ? 0 : number_after("bytes ", response.header("content-range"));
    if (!first || *first > request.offset) {
      fail(
          "the server was asked for the bytes from {} on, and sent the range \"{:.60}\"; check HF_ENDPOINT "
          "and the proxy",
          request.offset, response.header("content-range"));
    }
    const std::int64_t known = request.offset - *first - received;
    received += std::ssize(bytes);
    bytes.remove_prefix(std::clamp<std::int64_t>(known, 0, std::ssize(bytes)));
    if (!bytes.empty()) request.on_bytes(bytes);
  }

  void take_header(std::string_view line) {
    const std::size_t colon = line.find(':');
    const std::size_t first = line.find_first_not_of(" \t\r\n", colon + 1);
    if (colon == std::string_view::npos || first == std::string_view::npos) return;
    std::string name(line.substr(0, colon));
    std::ranges::transform(name, name.begin(),
                           [](char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; });
    response.headers[name] = line.substr(first, line.find_last_not_of(" \t\r\n") + 1 - first);
  }
};

// An exception must not pass through C, so it waits in the exchange.
template <void (Exchange::*Take)(std::string_view)>
std::size_t deliver(char* data, std::size_t /*one*/, std::size_t size, void* context) {
  auto& exchange = *static_cast<Exchange*>(context);
  try {
    (exchange.*Take)({data, size});
    return size;
  } catch (...) {
    exchange.error = std::current_exception();
    return 0;
  }
}

int should_abort(void* context, curl_off_t /*unused*/, curl_off_t /*unused*/, curl_off_t /*unused*/,
                 curl_off_t /*unused*/) {
  return static_cast<Exchange*>(context)->stop.stop_requested() ? 1 : 0;
}

void configure(CURL* curl, Exchange& exchange) {
  const HttpRequest& request = exchange.request;
  curl_easy_setopt(curl, CURLOPT_URL, request.url.c_str());
  curl_easy_setopt(curl, CURLOPT_NOBODY, request.on_bytes ? 0L : 1L);
  if (request.offset > 0) curl_easy_setopt(curl, CURLOPT_RANGE, fmt::format("{}-", request.offset).c_str());
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "levin");
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, request.on_bytes ? CURLOPT_CONNECTTIMEOUT : CURLOPT_TIMEOUT,
                   static_cast<long>(header_timeout().count()));
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, static_cast<long>(download_timeout().count()));
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, deliver<&Exchange::take_body>);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &exchange);
  curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, deliver<&Exchange::take_header>);
  curl_easy_setopt(curl, CURLOPT_HEADERDATA, &exchange);
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
  curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, should_abort);
  curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &exchange);
  trust_certificates(curl);
}

}  // namespace

std::string HttpResponse::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? "" : found->second;
}

std::string HttpResponse::describe() const {
  if (status == 0) return failure;
  std::string message = header("x-error-message");
  std::erase_if(message, [](char c) { return c < ' ' || c > '~'; });  // It goes to a terminal.
  if (message.empty()) return fmt::format("HTTP status {}", status);
  return fmt::format("HTTP status {}, \"{:.600}\"", status, message);
}

HttpClient::HttpClient(const std::string& endpoint, std::string token, std::stop_token stop)
    : origin_(origin_of(endpoint)),
      token_(std::move(token)),
      stop_(std::move(stop)),
      curl_(open_handle(), curl_easy_cleanup) {
  if (origin_.empty()) refuse("HF_ENDPOINT must be a URL that starts with https:// or http://");
}

HttpResponse HttpClient::send(HttpRequest request) {
  for (int redirects = 0; redirects <= kMaxRedirects; ++redirects) {
    HttpResponse response = send_once(request);
    if (response.redirect.empty()) return response;
    const std::string target = origin_of(response.redirect);
    if (target.empty() || (origin_.starts_with("https:") && !target.starts_with("https:"))) {
      fail("{} redirects to an address that is less safe than its own", origin_);
    }
    const bool describes_file = response.headers.contains("x-linked-etag");
    if (!request.on_bytes && describes_file) {
      response.status = 200;
      response.headers.erase("content-length");  // That of the redirect's own body.
      return response;
    }
    request.url = response.redirect;
  }
  fail("{} redirects more than {} times", origin_, kMaxRedirects);
}

HttpResponse HttpClient::send_once(const HttpRequest& request) {
  CURL* curl = curl_.get();
  Exchange exchange{curl, request, stop_};
  curl_easy_reset(curl);  // Open connections stay.
  configure(curl, exchange);
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers(nullptr, curl_slist_free_all);
  if (!token_.empty() && origin_of(request.url) == origin_) {
    headers.reset(curl_slist_append(nullptr, ("Authorization: Bearer " + token_).c_str()));
  }
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());

  const CURLcode code = curl_easy_perform(curl);
  if (exchange.error) std::rethrow_exception(exchange.error);
  if (stop_.stop_requested()) throw Interrupted();
  if (code != CURLE_OK) return {.failure = curl_easy_strerror(code)};
  char* redirect = nullptr;
  curl_easy_getinfo(curl, CURLINFO_REDIRECT_URL, &redirect);
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &exchange.response.status);
  if (redirect != nullptr) exchange.response.redirect = redirect;
  exchange.response.retry_after = pause_asked_for(curl, exchange.response);
  return std::move(exchange.response);
}

}  // namespace levin::hub
