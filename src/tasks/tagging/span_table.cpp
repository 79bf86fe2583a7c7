#include "tasks/tagging/span_table.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/fail.hpp"
#include "formats/cells.hpp"
#include "tasks/spans/offsets.hpp"
#include "tasks/tables/json_cells.hpp"

namespace levin::tasks {
namespace {

using formats::Json;

struct GivenRow {
  std::string text;
  std::vector<GivenSpan> spans;
  formats::Cells labels;  // One for each span.
  std::int64_t line = 0;
};

// These throw `InputError` with what is wrong with a row.

void add_span(const Json& given, GivenRow& row) {
  const bool is_triple = given.is_array() && given.size() == 3;
  const auto start = as_offset(is_triple ? given[0] : member(given, {"start", "start_offset", "begin"}));
  const auto end = as_offset(is_triple ? given[1] : member(given, {"end", "end_offset"}));
  const Json& labels =
      is_triple ? given[2]
                : member(given, {"label", "labels", "type", "entity_group", "entity", "tag", "label_id"});
  const Json& label = labels.is_array() && labels.size() == 1 ? labels[0] : labels;
  const std::string name =
      label.is_string() ? label.get<std::string>() : (label.is_number() ? label.dump() : "");
  if (!start || !end || formats::is_blank(name))
    refuse("{:.80} is not a span, such as [0, 5, \"PER\"]", formats::to_text(given));
  const Json& quote = member(given, {"text"});
  row.spans.push_back({*start, *end, quote.is_string() ? quote.get<std::string>() : ""});
  row.labels.emplace_back(formats::trimmed(name));
}

GivenRow row_of(const std::string& text, const std::string& cell, std::int64_t line) {
  if (formats::is_blank(text)) refuse("the text is blank");
  const std::optional<Json> spans = formats::is_blank(cell) ? Json::array() : nested_value(cell);
  if (!spans || !spans->is_array()) refuse("{:.60} is not a list of spans", cell);
  GivenRow row{.text = text, .line = line};
  for (const Json& span : *spans) add_span(span, row);
  return row;
}

// A span that quotes its text is taken where that stands.
Span place_of(const GivenSpan& given, const CodePoints& text, const Offsets& offsets,
              const Counting& counting) {
  std::optional<Span> span = offsets.span_of(given, counting);
  if (!given.quote.empty() && (!span || text[*span] != given.quote)) {
    span = text.find_near(given.quote, offsets.place_of(given.start, counting).value_or(given.start));
    if (!span) refuse("the span \"{:.60}\" is not in the text", given.quote);
  }
  if (!span) {
    refuse("the span from {} to {} ends after the text or cuts a character; the text has {} code points",
           given.start, given.end, text.size());
  }
  span = text.trimmed(*span);
  if (span->empty()) refuse("the span from {} to {} holds no word", given.start, given.end);
  return *span;
}

Entities entities_in(const GivenRow& row, const Counting& counting, bool allows_cuts) {
  const CodePoints text(row.text);
  const Offsets offsets(text);
  Entities entities;
  for (std::size_t i = 0; i < row.spans.size(); ++i) {
    const GivenSpan& given = row.spans[i];
    const Span span = place_of(given, text, offsets, counting);
    if (!allows_cuts && given.quote.empty() && !offsets.fitting(given, counting)) {
      refuse(
          "the span from {} to {} is \"{:.60}\", which cuts a word, and no other way of counting makes the "
          "file's spans fit. Give offsets in code points from 0, with exclusive ends",
          given.start, given.end, text[span]);
    }
    entities.push_back({row.labels[i], "", span.start, span.end});
  }
  const auto key = [](const Entity& entity) { return std::tie(entity.start, entity.end, entity.label); };
  std::ranges::sort(entities, {}, key);
  entities.erase(std::ranges::unique(entities, {}, key).begin(), entities.end());
  for (std::size_t i = 0; i < entities.size(); ++i) {
    entities[i].text = text[{entities[i].start, entities[i].end}];
    if (i > 0 && entities[i].start < entities[i - 1].end) {
      refuse("the spans \"{:.60}\" and \"{:.60}\" overlap, and a word has only one tag", entities[i - 1].text,
             entities[i].text);
    }
  }
  return entities;
}

// Annotators slip now and then, or mark the "American" in "Americans". More than that is a fault in the
// offsets.
bool has_few_cuts(const std::vector<GivenRow>& rows, const Counting& counting) {
  constexpr std::size_t kSpansToACut = 20;
  std::size_t spans = 0;
  std::size_t cuts = 0;
  for (const GivenRow& row : rows) {
    const CodePoints text(row.text);
    const Offsets offsets(text);
    spans += row.spans.size();
    for (const GivenSpan& span : row.spans)
      cuts += span.quote.empty() && !offsets.fitting(span, counting) ? 1 : 0;
  }
  return kSpansToACut * cuts <= spans;
}

std::string described(const Counting& counting) {
  return fmt::format("{}, with {} ends", counting.description(),
                     counting.includes_end ? "inclusive" : "exclusive");
}

Counting counting_of(const std::vector<GivenRow>& rows, const std::string& file, Reading& reading) {
  CountingTally tally;
  for (const GivenRow& row : rows) tally.add(CodePoints(row.text), row.spans);
  if (const std::optional<Counting> rival = tally.rival()) {
    refuse("{}: its offsets may count {}; or {}. Give them in {}", file, described(tally.best()),
           described(*rival), described({}));
  }
  if (tally.best() != Counting())
    reading.notes.push_back(fmt::format("{}: its offsets count {}", file, described(tally.best())));
  return tally.best();
}

}  // namespace

void read_span_table(formats::TableReader& table, const Source& source, std::size_t texts, std::size_t spans,
                     TaggedRows& rows, Reading& reading) {
  std::vector<GivenRow> given;
  read_rows(table, source, {texts}, table.find_column("answer"), reading, [&](const formats::Row& row) {
    given.push_back(row_of(row.cells[texts], row.cells[spans], row.line));
  });
  const bool is_older_run = source.guess == Guessing::first_rows;
  const Counting counting = is_older_run ? Counting() : counting_of(given, table.name(), reading);
  const bool allows_cuts = is_older_run || has_few_cuts(given, counting);

  std::size_t skipped = 0;
  std::string first_problem;
  for (GivenRow& row : given) {
    try {
      Entities entities = entities_in(row, counting, allows_cuts);
      rows.add({std::move(row.text), std::move(entities), row.line});
    } catch (const InputError& error) {
      table.reject({.line = row.line}, error.what());
      if (skipped++ == 0) first_problem = fmt::format("line {}: {}", row.line, error.what());
    }
  }
  if (skipped == 0) return;
  if (skipped > rows.size())
    refuse("{}: most of its rows have bad spans, which is too many to skip. The first is on {}", table.name(),
           first_problem);
  reading.skipped_rows += static_cast<std::int64_t>(skipped);
  reading.warnings.push_back(fmt::format("{}: rows with bad spans skipped: {} (the first on {})",
                                         table.name(), skipped, first_problem));
}

}  // namespace levin::tasks
