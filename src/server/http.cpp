#include "server/http.hpp"

#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <unordered_set>

#include "levin/error.hpp"

namespace levin::server {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using boost::system::error_code;
using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

constexpr std::size_t kMostHeaderBytes = 16 << 10;
constexpr std::size_t kBytesToReadInATimeout = 2'000'000;

// Longer than the minute for which proxies keep a connection, so that it is they who close it.
constexpr auto kKeepAlive = 75s;

/// What all connections share.
struct Site {
  HttpLimits limits;
  Handler* handler = nullptr;
  bool is_stopping = false;
  std::unordered_set<Connection*> connections;
  std::size_t transit_bytes = 0;
  asio::io_context io{1};  // Last, since the connections that it still holds leave the set as they end.
};

/// It lives as long as some operation of its socket or timer is under way.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(Site& site, tcp::socket socket) : site_(site), socket_(std::move(socket)), timer_(site.io) {
    site_.connections.insert(this);
  }
  ~Connection() {
    hold(0);
    site_.connections.erase(this);
  }

  void await_request() {
    request_ = {};
    parser_.emplace();
    parser_->header_limit(kMostHeaderBytes);
    parser_->body_limit(site_.limits.body_bytes);
    if (buffer_.size() > 0) return read_header();
    enter(Phase::idle, has_answered_ ? kKeepAlive : site_.limits.timeout);
    socket_.async_wait(tcp::socket::wait_read, then(&Connection::read_header));
  }

  void write(Response given) {
    if (phase_ == Phase::closed) return;
    const http::request<http::string_body>& asked = parser_->get();
    response_ = {static_cast<http::status>(given.status), asked.version() == 10 ? 10U : 11U,
                 std::move(given.body)};
    response_.set(http::field::content_type, given.content_type);
    response_.set("X-Content-Type-Options", "nosniff");
    for (const auto& [name, value] : given.headers) response_.set(name, value);
    for (const auto& [name, value] : common_headers_) response_.set(name, value);
    response_.keep_alive(parser_->is_done() && asked.keep_alive() && !site_.is_stopping);
    response_.prepare_payload();
    if (asked.method() == http::verb::head) response_.body().clear();
    enter(Phase::writing, site_.limits.timeout * (1 + response_.body().size() / kBytesToReadInATimeout));
    hold(response_.body().size());
    http::async_write(socket_, response_, then(&Connection::after_writing));
  }

  /// Since when it has waited for its client, or never if it is the client who waits.
  Clock::time_point waiting_since() const {
    return phase_ == Phase::answering || phase_ == Phase::closed ? Clock::time_point::max() : entered_;
  }

  void stop() {
    error_code ignored;
    if (phase_ == Phase::idle && socket_.available(ignored) == 0) close();
    if (phase_ == Phase::lingering) enter(Phase::lingering, 1s);
  }

  void close() {
    phase_ = Phase::closed;
    hold(0);
    error_code ignored;
    socket_.close(ignored);
    timer_.cancel();
  }

 private:
  enum class Phase { idle, reading, answering, writing, lingering, closed };

  /// Goes on with `next` when an operation of the socket has ended well.
  struct Continuation {
    std::shared_ptr<Connection> self;
    void (Connection::*next)();

    void operator()(const error_code& error, std::size_t /*bytes*/ = 0) const {
      if (error || self->refusal_ != 0) return self->on_error(error);
      if (self->phase_ != Phase::closed) (*self.*next)();
    }
  };

  Continuation then(void (Connection::*next)()) { return {shared_from_this(), next}; }

  void enter(Phase phase, Clock::duration limit) {
    phase_ = phase;
    entered_ = Clock::now();
    wake_after(limit);
  }

  void wake_after(Clock::duration time) {
    timer_.expires_after(time);
    timer_.async_wait([self = shared_from_this()](const error_code& cancelled) {
      if (!cancelled && self->timer_.expiry() <= Clock::now()) self->on_time();
    });
  }

  /// Counts the body that is on its way, and makes room for it.
  void hold(std::size_t bytes) {
    if (bytes <= buffer_.max_size()) bytes = 0;
    site_.transit_bytes = site_.transit_bytes - std::exchange(held_, bytes) + bytes;
    while (bytes > 0 && site_.transit_bytes > std::max(site_.limits.transit_bytes, bytes)) {
      Connection* oldest = *std::ranges::min_element(site_.connections, {}, [&](const Connection* other) {
        return other == this || other->held_ == 0 ? Clock::time_point::max() : other->entered_;
      });
      oldest->phase_ == Phase::reading ? oldest->interrupt(429) : oldest->close();
    }
  }

  /// Ends the reading, and answers with that status.
  void interrupt(int status) {
    if (refusal_ == 0) refusal_ = status;
    hold(0);
    error_code ignored;
    socket_.cancel(ignored);
    wake_after(10ms);  // Between two steps of a read there is nothing to cancel.
  }

  void read_header() {
    enter(Phase::reading, site_.limits.timeout);
    http::async_read_header(socket_, buffer_, *parser_, then(&Connection::after_header));
  }

  void note_header() {
    const http::request<http::string_body>& asked = parser_->get();
    request_.method = asked.method() == http::verb::head ? "GET" : std::string(asked.method_string());
    request_.path = std::string(asked.target().substr(0, asked.target().find('?')));
    request_.authorization = std::string(asked[http::field::authorization]);
    request_.host = std::string(asked[http::field::host]);
    request_.origin = std::string(asked[http::field::origin]);
    request_.content_encoding = std::string(asked[http::field::content_encoding]);
    common_headers_ = site_.handler->common_headers(request_);
  }

  void after_header() {
    static constexpr std::string_view kContinue = "HTTP/1.1 100 Continue\r\n\r\n";
    note_header();
    if (std::optional<Response> refusal = site_.handler->screen(request_)) return write(*std::move(refusal));
    hold(parser_->content_length().value_or(0));
    if (!boost::beast::iequals(parser_->get()[http::field::expect], "100-continue")) return read_body();
    asio::async_write(socket_, asio::buffer(kContinue), then(&Connection::read_body));
  }

  void read_body() {
    if (parser_->is_done()) return answer();
    if (!parser_->chunked()) return http::async_read(socket_, buffer_, *parser_, then(&Connection::answer));
    // A body in chunks does not say how large it will be, so it is counted as it grows.
    hold(parser_->get().body().capacity());
    http::async_read_some(socket_, buffer_, *parser_, then(&Connection::read_body));
  }

  void answer() {
    request_.body = std::move(parser_->get().body());
    hold(0);
    enter(Phase::answering, 500ms);
    const auto post = [&io = site_.io](std::function<void()> work) { asio::post(io, std::move(work)); };
    site_.handler->answer(std::exchange(request_, {}), {weak_from_this(), post});
  }

  void after_writing() {
    const bool goes_on = response_.keep_alive() && !site_.is_stopping;
    std::string().swap(response_.body());  // An assignment would keep its memory.
    hold(0);
    has_answered_ = true;
    if (goes_on) return await_request();
    // A close with bytes unread resets the connection, and the client would lose the answer.
    error_code ignored;
    socket_.shutdown(tcp::socket::shutdown_send, ignored);
    parser_.reset();
    enter(Phase::lingering, site_.is_stopping ? 1s : site_.limits.timeout);
    discard_input();
  }

  void discard_input() {
    buffer_.clear();
    socket_.async_read_some(buffer_.prepare(buffer_.max_size()), then(&Connection::discard_input));
  }

  void on_time() {
    if (phase_ == Phase::answering) {
      // A client may close its own half and still read, so only one who has waited a while counts as gone.
      char next = 0;
      const auto peeked = recv(socket_.native_handle(), &next, 1, MSG_PEEK | MSG_DONTWAIT);
      return peeked == 0 || (peeked < 0 && errno != EAGAIN) ? close() : enter(Phase::answering, 200ms);
    }
    if (phase_ != Phase::reading && (phase_ != Phase::idle || has_answered_)) return close();
    interrupt(408);
  }

  void on_error(const error_code& error) {
    const int refusal = std::exchange(refusal_, 0);
    if (phase_ != Phase::idle && phase_ != Phase::reading) return close();
    const auto refuse = [&](int status, const std::string& message) {
      note_header();
      write(site_.handler->refuse(request_, status, message));
    };
    if (refusal == 429) return refuse(429, "too many large requests are on their way; try again later");
    if (refusal == 408) {
      const std::chrono::duration<double> limit = site_.limits.timeout;
      return refuse(408, fmt::format("the request did not arrive within {} seconds", limit.count()));
    }
    if (error == http::error::body_limit)
      return refuse(413, fmt::format("the body is larger than {} bytes", site_.limits.body_bytes));
    if (error == http::error::header_limit || error == http::error::buffer_overflow)
      return refuse(431, fmt::format("the header is larger than {} bytes", kMostHeaderBytes));
    const bool has_gone = error == http::error::end_of_stream || error == http::error::partial_message ||
                          error.category() != make_error_code(http::error::bad_method).category();
    has_gone ? close() : refuse(400, "the request is not HTTP: " + error.message());
  }

  Site& site_;
  tcp::socket socket_;
  asio::steady_timer timer_;
  boost::beast::flat_buffer buffer_{4 * kMostHeaderBytes};
  std::optional<http::request_parser<http::string_body>> parser_;
  Request request_;
  Headers common_headers_;
  http::response<http::string_body> response_;
  Phase phase_ = Phase::idle;
  Clock::time_point entered_;
  bool has_answered_ = false;
  int refusal_ = 0;  // The status for which the reading was interrupted.
  std::size_t held_ = 0;
};

void Reply::send(std::function<Response()> make) const {
  post_([connection = connection_, make = std::move(make)] {
    if (const std::shared_ptr<Connection> alive = connection.lock()) alive->write(make());
  });
}

struct HttpServer::State : Site {
  tcp::acceptor acceptor{io};
  tcp::endpoint endpoint;
  asio::steady_timer pause{io};
  asio::signal_set signals{io};
  Clock::time_point stopped_at;
  int second_signal = 0;

  void accept() {
    acceptor.async_accept([this](const error_code& error, tcp::socket socket) {
      if (!error) admit(std::move(socket));
      if (is_stopping) return;
      if (!error) return accept();
      if (error == asio::error::no_descriptors) make_room();
      pause.expires_after(1ms);
      pause.async_wait([this](const error_code& /*cancelled*/) { accept(); });
    });
  }

  void admit(tcp::socket socket) {
    if (connections.size() >= limits.connections) make_room();
    error_code ignored;
    socket.set_option(tcp::no_delay(true), ignored);
    const auto connection = std::make_shared<Connection>(*this, std::move(socket));
    connection->await_request();
    if (is_stopping) connection->stop();
  }

  void make_room() {
    const auto oldest = std::ranges::min_element(connections, {}, &Connection::waiting_since);
    if (oldest != connections.end() && (*oldest)->waiting_since() != Clock::time_point::max())
      (*oldest)->close();
  }

  void await_signal() {
    signals.async_wait([this](const error_code& cancelled, int signal) {
      if (cancelled) return;
      // `timeout` and some supervisors signal both a process and its group.
      if (is_stopping && Clock::now() - stopped_at > 100ms) second_signal = signal;
      if (!is_stopping) stop();
      await_signal();
    });
  }

  void stop() {
    is_stopping = true;
    stopped_at = Clock::now();
    for (Connection* connection : connections) connection->stop();
    // Those that the system has accepted may have sent their requests.
    error_code none_left;
    acceptor.non_blocking(true);
    while (!none_left) {
      if (tcp::socket socket = acceptor.accept(none_left); !none_left) admit(std::move(socket));
    }
    acceptor.close();
  }
};

HttpServer::HttpServer(const std::string& host, int port, const HttpLimits& limits) try
    : state_(std::make_unique<State>()) {
  state_->limits = limits;
  tcp::acceptor& acceptor = state_->acceptor;
  const auto found =
      tcp::resolver(state_->io).resolve(host, std::to_string(port), tcp::resolver::numeric_service);
  // Of "localhost", the address that every client reaches.
  const auto v4 = std::find_if(found.begin(), found.end(),
                               [](const auto& entry) { return entry.endpoint().address().is_v4(); });
  const tcp::endpoint wanted = *(v4 != found.end() ? v4 : found.begin());
  acceptor.open(wanted.protocol());
  acceptor.set_option(tcp::acceptor::reuse_address(true));
  acceptor.bind(wanted);
  state_->endpoint = acceptor.local_endpoint();
} catch (const boost::system::system_error& error) {
  throw InputError(fmt::format("cannot listen on {}, port {}: {}", host, port, error.code().message()));
}

HttpServer::~HttpServer() = default;

std::string HttpServer::url() const {
  const asio::ip::address address = state_->endpoint.address();
  const std::string host = address.is_v6() ? '[' + address.to_string() + ']' : address.to_string();
  return fmt::format("http://{}:{}", host, state_->endpoint.port());
}

bool HttpServer::is_loopback() const { return state_->endpoint.address().is_loopback(); }

int HttpServer::run(Handler& handler, const std::function<void()>& on_ready) {
  State& state = *state_;
  // The usual soft limit, 1,024, is there for programs that use select().
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
  state.handler = &handler;
  error_code error;
  if (state.acceptor.listen(tcp::acceptor::max_listen_connections, error); error)
    throw InputError(fmt::format("cannot listen on {}: {}", url(), error.message()));
  state.signals.add(SIGINT);
  state.signals.add(SIGTERM);
  state.await_signal();
  state.accept();
  on_ready();
  while (state.second_signal == 0 && (!state.is_stopping || !state.connections.empty())) state.io.run_one();
  return state.second_signal;
}

}  // namespace levin::server
