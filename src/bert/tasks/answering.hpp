#pragma once

#include <chrono>

#include "bert/tasks/rows.hpp"
#include "core/fail.hpp"

/// Streaming rows through a classifier, for evaluations and predictions alike.
namespace levin::bert {

inline constexpr std::chrono::seconds kProgressInterval(15);

inline void say(const Classifier& classifier, const std::vector<std::string>& lines) {
  if (!classifier.options().on_message) return;
  for (const std::string& line : lines) classifier.options().on_message(line);
}

/// Draws items from `next` until it gives none, and passes each batch of them to `sink` with its answers.
template <class Next, class TextOf, class Sink>
void answer_all(const Classifier& classifier, const Next& next, const TextOf& text_of, const Sink& sink) {
  std::int64_t done = 0;
  auto last_said = std::chrono::steady_clock::now();
  for (auto item = next(); item;) {
    std::vector<typename decltype(item)::value_type> items;
    std::vector<Text> texts;
    for (; item && std::ssize(items) < classifier.options().batch_size; item = next()) {
      texts.push_back(text_of(*item));
      items.push_back(*std::move(item));
    }
    const std::vector<Answer> answers = classifier(texts);
    sink(items, answers);
    done += std::ssize(answers);

    if (const auto now = std::chrono::steady_clock::now(); now - last_said > kProgressInterval) {
      say(classifier, {fmt::format("{} rows so far", done)});
      last_said = now;
    }
  }
}

inline TextRows open_table(const Classifier& classifier, const std::filesystem::path& table,
                           const TableFormat& format, RowUse use) {
  const auto form =
      use == RowUse::labelled ? formats::TableForm::automatic : formats::TableForm::automatic_or_text;
  const std::size_t trained_on = classifier.head().text_columns.size();
  if (trained_on != 0 && !format.text_columns.empty() && format.text_columns.size() != trained_on) {
    refuse("the model was trained on {}, so --text-column must name {}",
           trained_on == 1 ? "single texts" : "pairs", trained_on == 1 ? "one column" : "two columns");
  }
  return {table, format, classifier.head(), use, form};
}

}  // namespace levin::bert
