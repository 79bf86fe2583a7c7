#pragma once

#include <cstddef>
#include <functional>
#include <string>

#include "server/access.hpp"
#include "server/batcher.hpp"
#include "server/http.hpp"
#include "server/service.hpp"

namespace levin::server {

struct ApiOptions {
  std::string model_name;
  std::string model_folder;  ///< Where a message has this path, a client gets `model_name` in its place.
  std::size_t max_body_bytes = 16'000'000;  ///< Also of a body that was compressed, once it is expanded.
  std::size_t max_text_bytes = 2'000'000;
  int batch_size = 64;
  int max_client_batch_size = 2048;   ///< OpenAI's limit.
  int max_concurrent_requests = 512;  ///< text-embeddings-inference's.
  int max_queued_texts = 8192;
  std::size_t max_queued_bytes = 128'000'000;

  /// Is told of the server's own faults, and never of a user's text.
  std::function<void(const std::string&)> on_failure;
};

/// The routes, their limits and their errors.
class Api final : public Handler {
 public:
  /// Runs the model once, so that it is ready and is known to work.
  Api(Service service, Access access, ApiOptions options);

  std::optional<Response> screen(const Request& request) override;
  Headers common_headers(const Request& request) const override;
  void answer(const Request& request, const Reply& reply) override;
  Response refuse(const Request& request, int status, const std::string& message) override;

  bool is_busy() const { return batcher_.load().requests > 0; }

 private:
  Response get(const std::string& path) const;
  std::string content_of(const std::string& path) const;
  JsonValue info() const;
  Work work_for(const Request& request) const;
  void expect_room(std::size_t texts) const;
  Response respond(const std::string& path, const Ticket& ticket);
  Response error_response(const std::string& path, const Refusal& refusal);
  Response error_response(const std::string& path, const std::exception_ptr& error);

  Service service_;
  Access access_;
  ApiOptions options_;
  int sequence_length_;
  Metrics metrics_;
  Batcher batcher_;
};

}  // namespace levin::server
