#pragma once

#include <exception>
#include <future>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/model_turn.hpp"
#include "tasks/inference/row_progress.hpp"
#include "tasks/inference/text_watch.hpp"

namespace levin::tasks {

/// Where the items to answer come from.
template <class Item>
struct ItemSource {
  std::function<std::optional<Item>()> next;
  std::function<Text(const Item&)> text_of;

  /// The part of the items that has been drawn, if that is known.
  std::function<std::optional<double>()> share_done;

  /// False if `next` would wait, for a writer who may in turn be waiting for the answers so far.
  std::function<bool()> is_ready = [] { return true; };

  std::string unit = "rows";
};

/// The items of a list, to which it refers.
template <class Item, class TextOf>
ItemSource<const Item*> source_of(std::span<const Item> items, TextOf text_of) {
  const auto done = std::make_shared<std::size_t>();
  return {.next = [=] { return *done < items.size() ? std::optional(&items[(*done)++]) : std::nullopt; },
          .text_of = [=](const Item* item) { return text_of(*item); },
          .share_done = [=] { return static_cast<double>(*done) / static_cast<double>(items.size()); }};
}

template <class Answer>
bool was_truncated(const Answer& answer) {
  if constexpr (requires { answer.truncated; }) return answer.truncated;
  return false;
}

template <class Item, class Answers>
struct ItemBatch {
  std::vector<Item> items;
  std::vector<Text> texts;
  std::optional<double> share_done;
  bool is_last = false;
  Answers answers;
  std::shared_future<void> answered;  ///< Last, so that it waits for its thread before the others are freed.

  /// Takes what is ready, and waits for one item at most.
  ItemBatch(const ItemSource<Item>& source, std::int64_t most) {
    while (!is_last && (items.empty() || (std::ssize(items) < most && source.is_ready()))) {
      std::optional<Item> item = source.next();
      is_last = !item;
      if (!item) break;
      texts.push_back(source.text_of(*item));
      items.push_back(*std::move(item));
    }
    share_done = source.share_done();
  }

  /// Unless `meanwhile`, the work is left to the thread that asks for `answered`.
  template <class SomeModel>
  void start(const SomeModel& model, const ItemBatch* earlier, bool meanwhile) {
    const auto answer = [this, &model](std::shared_future<void> before) {
      const ModelTurn turn(std::move(before));
      if (!texts.empty()) answers = model(texts);
    };
    answered = std::async(meanwhile ? std::launch::async : std::launch::deferred, answer,
                          earlier != nullptr ? earlier->answered : std::shared_future<void>());
  }
};

/// A model under one call's options, as `answer_all` takes it. `answer` gives the answers to a batch of
/// texts.
template <class Function>
struct ModelCall {
  const TextModel& model;
  Function answer;

  auto operator()(std::span<const Text> texts) const { return answer(texts); }
  const InferenceOptions& options() const { return model.options(); }
  const Tokenizer& tokenizer() const { return model.tokenizer(); }
  std::int64_t texts_at_once() const { return model.texts_at_once(); }
};

template <class Function>
ModelCall<Function> model_call(const TextModel& model, Function answer) {
  answer({});  // An empty batch checks the options, before anything is read.
  return {model, std::move(answer)};
}

/// Passes the items to `sink` in batches, with the answers of `model`, which is a `Classifier` or its like.
/// Gives the warnings on their texts. The source and the sink run on this thread, while the model works.
template <class Item, class SomeModel, class Sink>
std::vector<std::string> answer_all(const SomeModel& model, const ItemSource<Item>& source,
                                    const Sink& sink) {
  using Batch = ItemBatch<Item, std::invoke_result_t<const SomeModel&, const std::vector<Text>&>>;
  const InferenceOptions& options = model.options();
  RowProgress progress(options.progress, options.on_message, source.unit);
  TextWatch watch(model.tokenizer(), options.sequence_length);
  std::int64_t done = 0;
  const auto finish = [&](const std::unique_ptr<Batch> batch) {
    if (!batch || batch->items.empty()) return;
    batch->answered.get();
    for (std::size_t i = 0; i < batch->texts.size(); ++i)
      watch.add(batch->texts[i], was_truncated(batch->answers[i]));
    progress.clear();
    sink(batch->items, batch->answers);
    done += std::ssize(batch->answers);
    progress.show(done, batch->share_done);
  };
  for (std::unique_ptr<Batch> earlier;;) {
    std::unique_ptr<Batch> batch;
    try {
      batch = std::make_unique<Batch>(source, model.texts_at_once());
    } catch (...) {
      finish(std::move(earlier));  // What came before a bad row still gets its answers.
      throw;
    }
    const bool is_last = batch->is_last;
    // Only where the end is known: the writer of a pipe may be waiting for these answers.
    const bool reads_ahead = !is_last && batch->share_done.has_value();
    batch->start(model, earlier.get(), reads_ahead || earlier);
    finish(std::exchange(earlier, std::move(batch)));
    if (!reads_ahead) finish(std::move(earlier));
    if (is_last) break;
  }
  progress.clear();
  return watch.warnings();
}

/// The same for each of `items` in turn.
template <class Item, class SomeModel, class TextOf, class Sink>
std::vector<std::string> answer_each(const SomeModel& model, std::span<const Item> items, TextOf text_of,
                                     const Sink& sink) {
  return answer_all(model, source_of(items, text_of),
                    [&](const std::vector<const Item*>& batch, const auto& answers) {
                      for (std::size_t i = 0; i < batch.size(); ++i) sink(*batch[i], answers[i]);
                    });
}

}  // namespace levin::tasks
