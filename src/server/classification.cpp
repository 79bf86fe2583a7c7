#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "levin/tasks/multi_label.hpp"
#include "server/service.hpp"

namespace levin::server {
namespace {

using tasks::Logits;
using tasks::Text;

enum class Activation { none, sigmoid, softmax };

/// A classifier of either kind.
struct Head {
  models::HeadInfo info;
  Activation activation;
  std::function<std::vector<Logits>(std::span<const Text>, std::optional<TruncationSide>)> logits;
};
using SharedHead = std::shared_ptr<const Head>;

std::vector<double> scores_of(const Logits& logits, Activation activation) {
  std::vector<double> scores(logits.values.begin(), logits.values.end());
  if (activation == Activation::sigmoid) {
    for (double& score : scores) score = 1 / (1 + std::exp(-score));
  } else if (activation == Activation::softmax) {
    const double largest = std::ranges::max(scores);
    double total = 0;
    for (double& score : scores) total += score = std::exp(score - largest);
    for (double& score : scores) score /= total;
  }
  return scores;
}

std::vector<std::size_t> best_first(const std::vector<double>& scores) {
  std::vector<std::size_t> order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](std::size_t i) { return scores[i]; });
  return order;
}

Job job_for(const SharedHead& head, std::vector<Text> texts, const Body& body) {
  const std::optional<TruncationSide> side = body.truncation_side();
  return {.texts = std::move(texts),
          .kind = side ? std::to_string(static_cast<int>(*side)) : "",
          .compute = [=](std::span<const Text> batch) { return outputs_of(head->logits(batch, side)); },
          .may_truncate = body.flag("truncate").value_or(true)};
}

Activation activation_in(const Body& body, const Head& head) {
  const auto named = body.object("parameters").choice("function_to_apply", {"sigmoid", "softmax", "none"});
  if (named == "none" || body.flag("raw_scores") == true) return Activation::none;
  if (!named) return head.activation;
  return named == "sigmoid" ? Activation::sigmoid : Activation::softmax;
}

Job classify(const SharedHead& head, Body::Sequences inputs, const Body& body) {
  const std::size_t trained = head->info.text_columns.size();
  for (const Text& text : inputs.texts) {
    if (trained == 1 && text.second)
      throw Refusal(422,
                    R"(the model takes single texts, and ["a", "b"] is a pair; a batch is [["a"], ["b"]])",
                    "inputs");
    if (trained == 2 && !text.second)
      throw Refusal(422, R"(the model takes pairs, such as ["a", "b"])", "inputs");
  }
  const Activation activation = activation_in(body, *head);
  const std::size_t labels = head->info.labels.size();
  const std::size_t top =
      std::min<std::size_t>(labels, body.object("parameters").count("top_k").value_or(labels));
  Job job = job_for(head, std::move(inputs.texts), body);
  job.render = render_each<Logits>(inputs.is_batch, [=](const Logits& logits) {
    const std::vector<double> scores = scores_of(logits, activation);
    const std::vector<double> own = scores_of(logits, head->activation);
    const std::vector<std::size_t> order = best_first(scores);
    return json_list(top, [&](std::size_t rank) {
      const std::size_t id = order[rank];
      const std::vector<double>& thresholds = head->info.thresholds;
      return fmt::format(
          R"({{"score":{},"label":{}{}}})", json_number(scores[id]), json_string(head->info.labels[id]),
          thresholds.empty() ? "" : fmt::format(R"(,"selected":{})", own[id] >= thresholds[id]));
    });
  });
  return job;
}

Job rerank(const SharedHead& head, int output, const Body& body) {
  constexpr std::size_t kMostQueryBytes = 16'000'000;
  const std::string query = body.text("query");
  std::vector<Text> pairs = body.texts("texts");
  if (query.size() * pairs.size() > kMostQueryBytes)
    throw Refusal(
        413, fmt::format("the query is read with each text, and that may come to {} bytes", kMostQueryBytes),
        "query");
  for (Text& pair : pairs) pair.second = std::exchange(pair.first, query);
  const Activation activation = activation_in(body, *head);
  const bool returns_text = body.flag("return_text").value_or(false);
  Job job = job_for(head, std::move(pairs), body);
  job.render = [=](std::span<const Text> texts, std::span<const Output> outputs) {
    std::vector<double> scores;
    for (const Output& each : outputs)
      scores.push_back(scores_of(answer_in<Logits>(each), activation)[output]);
    const std::vector<std::size_t> order = best_first(scores);
    return json_list(order.size(), [&](std::size_t rank) {
      const std::size_t i = order[rank];
      return fmt::format(R"({{"index":{},"score":{}{}}})", i, json_number(scores[i]),
                         returns_text ? R"(,"text":)" + json_string(*texts[i].second) : "");
    });
  };
  return job;
}

// The Inference API takes a list as a batch, and a pair as an object.
Body::Sequences inference_api_inputs(const Body& body) {
  if (!body.is_object("inputs")) return {body.texts("inputs"), true};
  const Body pair = body.object("inputs");
  return {{{pair.text("text"), pair.text("text_pair")}}, true};
}

template <class Classifier>
std::pair<Service, SharedHead> open(const std::shared_ptr<Classifier>& classifier, Activation activation) {
  const SharedHead head = std::make_shared<Head>(
      Head{classifier->head(), activation, std::bind_front(&Classifier::logits, classifier)});
  Service service{
      .routes = {{"/", [=](const Body& body) { return classify(head, inference_api_inputs(body), body); }},
                 {"/predict",
                  [=](const Body& body) { return classify(head, body.sequences("inputs"), body); }}},
      .model_type = model_type_with_labels("classifier", head->info.labels),
      .takes_pairs = head->info.text_columns.size() == 2,
      .sequence_length = classifier->options().sequence_length,
      .info = classifier->info()};
  if (service.takes_pairs) service.sample = R"({"inputs": {"text": "a", "text_pair": "b"}})";
  return {service, head};
}

}  // namespace

Service classification_service(const models::SavedModel& model, const ServiceOptions& options) {
  const auto classifier = std::make_shared<tasks::Classifier>(model, options.inference);
  const bool gives_amounts = model.head.problem_type == "regression";
  const bool is_reranker = classifier->is_regression() && !gives_amounts;
  auto [service, head] = open(classifier, gives_amounts ? Activation::none
                                          : is_reranker ? Activation::sigmoid
                                                        : Activation::softmax);
  try {
    const int output = tasks::reranking_output(head->info, options.reranking);
    service.routes["/rerank"] = std::bind_front(rerank, head, output);
  } catch (const InputError& error) {
    if (!options.reranking.label.empty()) throw;
    service.reasons["/rerank"] = error.what();
    return service;
  }
  if (is_reranker) {
    service.model_type = model_type_with_labels("reranker", head->info.labels);
    service.routes["/"] = [classify = service.routes["/"],
                           rerank = service.routes["/rerank"]](const Body& body) {
      return body.is_text("query") ? rerank(body) : classify(body);
    };
  }
  return service;
}

Service multi_label_service(const models::SavedModel& model, const ServiceOptions& options) {
  return open(std::make_shared<tasks::MultiLabelClassifier>(model, options.inference), Activation::sigmoid)
      .first;
}

}  // namespace levin::server
