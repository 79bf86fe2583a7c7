#pragma once

#include <any>
#include <functional>
#include <span>
#include <vector>

#include "levin/json.hpp"
#include "levin/tasks/inference.hpp"

namespace levin::server {

/// What a model gave for one text.
struct Output {
  std::any answer;
  bool truncated = false;
};

/// The model's part of one request.
struct Work {
  std::vector<tasks::Text> texts;

  /// Requests that make the same call share their `compute` too, so their texts may go into one batch.
  struct Call {
    const void* model = nullptr;
    tasks::CallOptions options;

    friend bool operator==(const Call&, const Call&) = default;
  };
  Call call;

  /// Runs on one of the model's threads. `pause` is for `CallOptions::between_windows`, and may be null.
  std::function<std::vector<Output>(std::span<const tasks::Text>, const std::function<void()>* pause)>
      compute;

  /// The body of the response. It runs on the server's thread.
  std::function<JsonValue(std::span<const tasks::Text>, std::span<const Output>)> render;

  bool may_truncate = true;
};

template <class Answer>
std::vector<Output> outputs_of(std::vector<Answer> answers) {
  std::vector<Output> outputs(answers.size());
  for (std::size_t i = 0; i < answers.size(); ++i) {
    if constexpr (requires { answers[i].truncated; }) outputs[i].truncated = answers[i].truncated;
    outputs[i].answer = std::move(answers[i]);
  }
  return outputs;
}

template <class Answer>
const Answer& answer_in(const Output& output) {
  return std::any_cast<const Answer&>(output.answer);
}

}  // namespace levin::server
