#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

/// HTTP/1.1 on one thread, which never waits for a client. It knows nothing of models.
namespace levin::server {

using Headers = std::vector<std::pair<std::string, std::string>>;

struct Request {
  std::string method;  ///< "GET" for HEAD too.
  std::string path;    ///< Without the query.
  std::string authorization;
  std::string host;
  std::string origin;
  std::string content_encoding;
  std::string body;
};

struct Response {
  int status = 200;
  std::string body;
  std::string content_type = "application/json";
  Headers headers;
};

class Connection;

/// The way back to a client who is waiting. Any thread may use it.
class Reply {
 public:
  using Post = std::function<void(std::function<void()>)>;
  Reply(std::weak_ptr<Connection> connection, Post post)
      : connection_(std::move(connection)), post_(std::move(post)) {}

  /// `make` runs on the server's thread, unless the client has gone.
  void send(std::function<Response()> make) const;

  bool is_abandoned() const { return connection_.expired(); }

 private:
  std::weak_ptr<Connection> connection_;
  Post post_;
};

/// Is called on the server's thread, and does not throw.
class Handler {
 public:
  virtual ~Handler() = default;

  /// Sees a request before its body is read, and may turn it away.
  virtual std::optional<Response> screen(const Request& request) = 0;

  /// What every response to a request has, whoever makes it.
  virtual Headers common_headers(const Request& request) const = 0;

  virtual void answer(const Request& request, const Reply& reply) = 0;

  /// Words a refusal of the connection's own. The request has what had been read of it.
  virtual Response refuse(const Request& request, int status, const std::string& message) = 0;
};

struct HttpLimits {
  std::size_t body_bytes = 0;
  std::size_t connections = 0;          ///< One more replaces the one that has waited longest for its client.
  std::size_t transit_bytes = 0;        ///< Of all large bodies on their way in or out. The oldest gives way.
  std::chrono::milliseconds timeout{};  ///< For a whole request to arrive.
};

class HttpServer {
 public:
  /// Takes the port, or with 0 a free one. Throws `InputError` if it cannot.
  HttpServer(const std::string& host, int port, const HttpLimits& limits);
  ~HttpServer();

  std::string url() const;
  bool is_loopback() const;

  /// Serves until SIGINT or SIGTERM, and then until the requests under way have their answers. A second
  /// signal does not wait for those; it is then returned, and otherwise 0.
  int run(Handler& handler, const std::function<void()>& on_ready);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace levin::server
