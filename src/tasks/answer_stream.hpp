#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tasks/row_progress.hpp"
#include "tasks/text_watch.hpp"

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

/// Passes the items to `sink` in batches, with the answers of `model`, which is a `Classifier` or its like.
/// Gives the warnings on their texts.
template <class Item, class TextModel, class Sink>
std::vector<std::string> answer_all(const TextModel& model, const ItemSource<Item>& source,
                                    const Sink& sink) {
  const InferenceOptions& options = model.options();
  RowProgress progress(options.progress, options.on_message, source.unit);
  TextWatch watch(model.tokenizer(), options.sequence_length);
  std::int64_t done = 0;
  for (bool has_more = true; has_more;) {
    std::vector<Item> items;
    std::vector<Text> texts;
    while (items.empty() || (std::ssize(items) < options.batch_size && source.is_ready())) {
      std::optional<Item> item = source.next();
      has_more = item.has_value();
      if (!item) break;
      texts.push_back(source.text_of(*item));
      items.push_back(*std::move(item));
    }
    if (items.empty()) break;
    const auto answers = model(texts);
    for (std::size_t i = 0; i < texts.size(); ++i) watch.add(texts[i], was_truncated(answers[i]));
    progress.clear();
    sink(items, answers);
    done += std::ssize(answers);
    progress.show(done, source.share_done());
  }
  progress.clear();
  return watch.warnings();
}

/// The same for each of `items` in turn.
template <class Item, class TextModel, class TextOf, class Sink>
std::vector<std::string> answer_each(const TextModel& model, std::span<const Item> items, TextOf text_of,
                                     const Sink& sink) {
  return answer_all(model, source_of(items, text_of),
                    [&](const std::vector<const Item*>& batch, const auto& answers) {
                      for (std::size_t i = 0; i < batch.size(); ++i) sink(*batch[i], answers[i]);
                    });
}

}  // namespace levin::tasks
