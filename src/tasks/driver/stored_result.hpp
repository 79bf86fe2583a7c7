#pragma once

#include <cmath>
#include <cstdlib>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include "core/fail.hpp"
#include "formats/json.hpp"
#include "levin/tasks/training.hpp"

/// A finished run's result as JSON, and back. A type takes part by a `members` in this namespace, which names
/// each of its members once for both ways. A member that a stored result lacks keeps its default.
namespace levin::tasks::stored {

using formats::Json;

class Members {
 public:
  Members(Json& object, bool reads) : object_(object), reads_(reads) {}

  template <class T>
  void operator()(const std::string& name, T& value) {
    if (!reads_ || object_.contains(name)) exchange(object_[name], value);
  }

 private:
  template <class T>
  void exchange(Json& json, T& value) {
    if constexpr (std::is_same_v<T, double>) {
      exchange_number(json, value);
    } else if constexpr (std::is_same_v<T, MetricValues>) {
      for (const auto& item : json.items()) value[item.key()] = 0;
      for (auto& [name, number] : value) exchange_number(json[name], number);
    } else if constexpr (std::is_class_v<T> && !std::is_same_v<T, std::string>) {
      Members inner(json, reads_);
      members(inner, value);
    } else if (reads_) {
      value = json.get<T>();
    } else {
      json = value;
    }
  }

  // JSON has no NaN or infinity, so those are kept as text.
  void exchange_number(Json& json, double& value) const {
    if (reads_) {
      value = json.is_string() ? std::strtod(json.get<std::string>().c_str(), nullptr) : json.get<double>();
    } else {
      json = std::isfinite(value) ? Json(value) : Json(std::to_string(value));
    }
  }

  template <class T>
  void exchange(Json& json, std::optional<T>& value) {
    if (reads_ && !json.is_null()) value = T();
    if (value) exchange(json, *value);
  }

  template <class T>
  void exchange(Json& json, std::vector<T>& values) {
    if (reads_) values.resize(json.size());
    for (std::size_t i = 0; i < values.size(); ++i) exchange(json[i], values[i]);
  }

  Json& object_;
  bool reads_;
};

inline void members(Members& member, Result::Best& best) {
  member("step", best.step);
  member("value", best.value);
}

inline void members(Members& member, Result& result) {
  bool stopped_early = result.status == Status::early_stopped;
  member("stopped_early", stopped_early);
  result.status = stopped_early ? Status::early_stopped : Status::finished;
  std::string accelerator(to_string(result.info.accelerator));
  member("accelerator", accelerator);
  result.info.accelerator = parse_accelerator_kind(accelerator);
  member("platform", result.info.platform);
  member("devices", result.info.devices);
  member("workers", result.info.workers);
  member("threads", result.info.threads);
  member("precision", result.info.precision);
  member("description", result.info.description);
  member("step", result.step);
  member("metrics", result.metrics);
  member("step_seconds", result.speed.step_seconds);
  member("examples_per_second", result.speed.examples_per_second);
  member("tokens_per_second", result.speed.tokens_per_second);
  member("best", result.best);
  member("found_rate", result.found_rate);
}

template <class T>
std::string text_of(T value) {
  Json object = Json::object();
  Members writer(object, false);
  members(writer, value);
  return formats::to_text(object);
}

template <class T>
T value_of(const std::string& text) try {
  Json object = Json::parse(text);
  Members reader(object, true);
  T value;
  members(reader, value);
  return value;
} catch (const Json::exception& error) {
  refuse("the result in the run's saved.json is damaged; to train again, use `start_over` ({})",
         error.what());
}

}  // namespace levin::tasks::stored
