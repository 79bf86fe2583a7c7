#include "tasks/tagging/scoring.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "tasks/driver/report_parts.hpp"
#include "tasks/driver/report_pictures.hpp"
#include "tasks/heads/estimate.hpp"
#include "tasks/inference/row_progress.hpp"
#include "tasks/tables/labels.hpp"

namespace levin::tasks {
namespace {

bool is_same(const Entity& a, const Entity& b) {
  return a.start == b.start && a.end == b.end && a.label == b.label;
}

// The first of `entities` that shares a character with `entity`, or null.
const Entity* overlapping(const Entities& entities, const Entity& entity) {
  const auto found = std::ranges::upper_bound(entities, entity.start, {}, &Entity::end);
  return found != entities.end() && found->start < entity.end ? &*found : nullptr;
}

bool has(const Entities& entities, const Entity& entity) {
  const Entity* other = overlapping(entities, entity);
  return other != nullptr && is_same(*other, entity);
}

std::string described(const Entity* entity) {
  return entity == nullptr ? "" : fmt::format("{} ({})", shortened(entity->text), entity->label);
}

std::string around(const CodePoints& text, const Entity& entity) {
  constexpr std::int32_t kContext = 60;
  const Span span{entity.start - kContext, entity.end + kContext};
  return fmt::format("{}{}{}", span.start > 0 ? "…" : "", shortened(text[span]),
                     span.end < text.size() ? "…" : "");
}

using Lexicon = std::map<std::string_view, std::map<std::string, int>>;

Entities look_up(const Lexicon& lexicon, const std::string& row) {
  constexpr std::int32_t kLongest = 60;
  const CodePoints text(row);
  Entities entities;
  for (std::int32_t start = 0; start < text.size(); ++start) {
    for (std::int32_t end = std::min(start + kLongest, text.size()); end > start && text.parts_words(start);
         --end) {
      const auto known = text.parts_words(end) ? lexicon.find(text[{start, end}]) : lexicon.end();
      if (known == lexicon.end()) continue;
      const auto kind =
          std::ranges::max_element(known->second, {}, [](const auto& entry) { return entry.second; });
      entities.push_back({kind->first, std::string(known->first), start, end});
      start = end - 1;
      break;
    }
  }
  return entities;
}

}  // namespace

std::vector<Entities> tag_rows(const Tagger& tagger, std::span<const TaggedRow> rows) {
  const InferenceOptions& options = tagger.options();
  RowProgress progress(options.progress, options.on_message);
  std::vector<Entities> found;
  while (found.size() < rows.size()) {
    std::vector<Text> texts;
    std::vector<std::vector<std::string>> sentences;
    const bool has_words = !rows[found.size()].words.empty();
    for (const TaggedRow& row : rows.subspan(found.size())) {
      if (row.words.empty() == has_words || std::ssize(texts) == options.batch_size) break;
      texts.push_back({row.text});
      sentences.push_back(row.words);
    }
    std::ranges::move(has_words ? tagger.tag_words(sentences) : tagger(texts), std::back_inserter(found));
    progress.show(std::ssize(found), static_cast<double>(found.size()) / static_cast<double>(rows.size()));
  }
  progress.clear();
  return found;
}

std::vector<Entities> look_up_entities(std::span<const TaggedRow> training, std::span<const TaggedRow> rows) {
  Lexicon lexicon;
  for (const TaggedRow& row : training) {
    for (const Entity& entity : row.entities) ++lexicon[entity.text][entity.label];
  }
  std::vector<Entities> found;
  for (const TaggedRow& row : rows) found.push_back(look_up(lexicon, row.text));
  return found;
}

Evaluation score_entities(std::span<const TaggedRow> rows, std::span<const Entities> found,
                          std::vector<std::string> kinds) {
  std::map<std::string, Hits> by_kind;
  std::vector<Hits> by_row(rows.size());
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const auto add = [&](const Entity& entity, const Hits& hits) {
      by_kind[entity.label] += hits;
      by_row[i] += hits;
    };
    for (const Entity& entity : rows[i].entities) add(entity, {.truths = 1});
    for (const Entity& entity : found[i]) add(entity, {0, 1, has(rows[i].entities, entity) ? 1.0 : 0.0});
  }
  Hits all;
  for (const auto& [kind, hits] : by_kind) {
    all += hits;
    if (std::ranges::count(kinds, kind) == 0) kinds.push_back(kind);
  }
  Evaluation evaluation{
      .metrics = {{"precision", all.precision()}, {"recall", all.recall()}, {"f1", all.f1()}},
      .examples = std::ssize(rows),
      .estimate = f1_estimate("f1", by_row)};
  for (const std::string& kind : kinds) evaluation.classes.push_back(by_kind[kind].figures(kind));
  return evaluation;
}

Grade grade_entities(const TaggedRow& row, const Entities& found) {
  const auto to_json = [](const Entity& entity) {
    return JsonValue::object(
        {{"label", entity.label}, {"text", entity.text}, {"start", entity.start}, {"end", entity.end}});
  };
  Grade grade{JsonValue::array(), JsonValue::array()};
  Hits hits{.truths = static_cast<double>(row.entities.size())};
  for (const Entity& entity : row.entities) grade.label.push(to_json(entity));
  for (const Entity& entity : found) {
    grade.answer.push(to_json(entity));
    grade.key += fmt::format("{} {} {}\n", entity.start, entity.end, label_key(entity.label));
    hits += {0, 1, has(row.entities, entity) ? 1.0 : 0.0};
  }
  grade.hits = hits;
  return grade;
}

std::vector<ReportSection> entity_mistakes(std::span<const TaggedRow> rows, std::span<const Entities> found) {
  const std::vector<std::string> header{"line", "text", "labelled", "found", "score"};
  GravestRows wrong({.title = "Confident mistakes",
                     .text = "What the model finds with a high score is often missing from the labels.",
                     .header = header});
  GravestRows missed({.title = "Missed entities", .header = {header.begin(), header.end() - 2}});
  std::map<std::string, int> counts;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const CodePoints text(rows[i].text);
    const std::string line = std::to_string(rows[i].line);
    for (const Entity& entity : found[i]) {
      const Entity* due = overlapping(rows[i].entities, entity);
      if (due != nullptr && is_same(*due, entity)) continue;
      const bool has_same_ends = due != nullptr && due->start == entity.start && due->end == entity.end;
      ++counts[due == nullptr ? "found where none is labelled"
                              : (has_same_ends ? "wrong kind" : "wrong start or end")];
      wrong.add(entity.score,
                {line, around(text, entity), described(due), described(&entity), figure(entity.score)});
    }
    for (const Entity& entity : rows[i].entities) {
      if (overlapping(found[i], entity) != nullptr) continue;
      ++counts["missed"];
      missed.add(0, {line, around(text, entity), described(&entity)});
    }
  }
  ReportSection sorts{.title = "Sorts of mistake",
                      .text = "Many wrong ends mean that the rows disagree on where an entity stops.",
                      .header = {"mistake", "entities"}};
  for (const auto& [sort, count] : counts) sorts.rows.push_back({sort, std::to_string(count)});
  return {sorts, wrong.section(), missed.section()};
}

std::vector<ReportSection> entity_pictures(std::span<const TaggedRow> rows, std::span<const Entities> found,
                                           std::span<const ClassFigures> kinds) {
  const auto id_of = [&](const Entity& entity) {
    return static_cast<int>(std::ranges::find(kinds, entity.label, &ClassFigures::name) - kinds.begin());
  };
  const auto none = static_cast<int>(kinds.size());
  std::vector<std::string> names;
  for (const ClassFigures& kind : kinds) names.push_back(kind.name);
  names.emplace_back("(none)");
  ConfusionCounts confusions(std::move(names));
  ScoreBins bins;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    Entities missed = rows[i].entities;
    for (const Entity& entity : found[i]) {
      bins.add(entity.score, has(rows[i].entities, entity));
      const auto due = std::ranges::find_if(
          missed, [&](const Entity& each) { return each.start == entity.start && each.end == entity.end; });
      confusions.add(due == missed.end() ? none : id_of(*due), id_of(entity));
      if (due != missed.end()) missed.erase(due);
    }
    for (const Entity& entity : missed) confusions.add(id_of(entity), none);
  }
  return {
      confusions.section("The numbers are entities, and (none) means that no entity has just those words."),
      bins.section("found entity", "found entities")};
}

// The special tokens between two windows have no tag, and so end any entity.
void EntityF1::update(std::span<const Array> arrays) {
  const std::span truths = arrays[0].values<std::int32_t>();
  const std::span predictions = arrays[1].values<std::int32_t>();
  const std::span begins_word = arrays[2].values<bool>();
  std::vector<Tag> due_tags;
  std::vector<Tag> found_tags;
  for (std::size_t i = 0; i < truths.size(); ++i) {
    if (truths[i] >= 0 && !begins_word[i]) continue;
    due_tags.push_back(truths[i] < 0 ? Tag() : meanings_[truths[i]]);
    found_tags.push_back(truths[i] < 0 ? Tag() : meanings_[predictions[i]]);
  }
  const std::vector<Chunk> due = chunks_of(due_tags);
  hits_.truths += static_cast<double>(due.size());
  for (const Chunk& chunk : chunks_of(found_tags))
    hits_ += {0, 1, std::ranges::binary_search(due, chunk) ? 1.0 : 0.0};
}

}  // namespace levin::tasks
