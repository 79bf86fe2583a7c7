#include "tasks/classification/class_table.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/fail.hpp"
#include "tasks/heads/sequence_examples.hpp"
#include "tasks/tables/label_lists.hpp"

namespace levin::tasks {
namespace {

void add_text(LabelledText text, const TextRows& rows, std::vector<LabelledText>& texts, Reading& reading) {
  expect_room(rows.table(), texts.size());
  reading.row_numbers.push_back(std::ssize(texts) + std::ssize(reading.none_texts) +
                                rows.table().skipped_rows());
  texts.push_back(std::move(text));
}

void add_none(Text text, const TextRows& rows, Reading& reading) {
  expect_room(rows.table(), reading.none_texts.size());
  reading.none_texts.push_back(std::move(text));
}

void finish(const TextRows& rows, std::size_t count, Reading& reading) {
  reading.notes = rows.notes();
  std::ranges::copy(rows.column_warnings(), std::back_inserter(reading.warnings));
  reading.finish(rows.table(), count);
}

void check_classes(const std::vector<std::string>& names, std::size_t rows, const TextRows& source) {
  constexpr std::size_t kAlwaysPlausible = 10;
  const std::string& file = source.table().name();
  if (names.size() < 2)
    refuse("{} has only the label {}; a classifier needs two or more", file, quoted_list(names));
  if (names.size() > kAlwaysPlausible && 2 * names.size() > rows) {
    refuse(
        "{} has {} different labels in {} rows of its column \"{}\"; use `regression` if they are amounts, "
        "or another `label_column`",
        file, names.size(), rows, source.column_names().label_column);
  }
}

// Reads the training rows, and finds the classes in them.
std::vector<LabelledText> read_classes(TextRows& rows, const TableFormat& format, Reading& reading) {
  ValueLabels values;
  std::map<std::string, std::int64_t> counts;
  std::vector<const std::string*> cells;
  std::vector<LabelledText> texts;
  rows.allow_none(format.none_label);
  while (const auto row = rows.next()) {
    if (rows.is_none(*row)) {
      add_none(rows.text_of(*row), rows, reading);
      continue;
    }
    const auto entry = counts.try_emplace(rows.label_of(*row)).first;
    ++entry->second;
    values.add(entry->first, rows.label_as_json(*row));
    cells.push_back(&entry->first);
    add_text({.text = rows.text_of(*row), .line = row->line}, rows, texts, reading);
  }
  finish(rows, texts.size(), reading);
  formats::Cells order = label_order(format, rows.table(), rows.label_column());
  if (!format.none_label.empty()) {
    if (reading.none_texts.empty())
      refuse("no row of {} has the label \"{:.60}\" (`none_label`)", rows.table().name(), format.none_label);
    std::erase_if(order, [none = Labels({format.none_label})](const auto& name) { return none.find(name); });
    reading.head.none_label = format.none_label;
    reading.notes.push_back(fmt::format("Rows of no class: {}", reading.none_texts.size()));
  }
  const Labels found = Labels::found_in(counts, reading.warnings, order);
  check_classes(found.names(), cells.size(), rows);
  const Labels labels = found.ordered_as(order);
  reading.head.labels = labels.names();
  reading.head.value_labels = values.among(labels);

  for (std::size_t i = 0; i < cells.size(); ++i) texts[i].target = *labels.find(*cells[i]);
  const std::vector<std::int64_t> sizes = TaskData{reading.head, texts}.class_sizes();
  std::vector<std::string> lone;
  std::vector<std::string> absent;
  for (std::size_t id = 0; id < sizes.size(); ++id) {
    if (sizes[id] == 1) lone.push_back(labels.names()[id]);
    if (sizes[id] == 0) absent.push_back(labels.names()[id]);
  }
  reading.notes.push_back(fmt::format("{} classes: {}", sizes.size(), quoted_list(labels.names())));
  if (are_tags(labels.names()) && labels.find("O"))
    reading.warnings.emplace_back(
        "The classes look like the tags of words. If they are, use `task = tagging`");
  if (!lone.empty())
    reading.warnings.push_back("Classes with a single row, which may be slips: " + quoted_list(lone));
  if (!absent.empty())
    reading.warnings.push_back("Classes with no row, which the model cannot learn: " + quoted_list(absent));
  return texts;
}

}  // namespace

std::string none_label_of(const TableFormat& format, const models::HeadInfo& trained) {
  if (format.none_label.empty()) return trained.none_label;
  if (Labels(trained.labels).find(format.none_label))
    refuse("\"{:.60}\" is one of the model's classes, and so cannot be the `none_label`", format.none_label);
  return format.none_label;
}

std::vector<LabelledText> read_labelled(TextRows& rows, const std::vector<std::string>& names,
                                        Reading& reading) {
  const Labels labels(names);
  std::vector<LabelledText> texts;
  while (auto text = rows.next_labelled(labels)) {
    if (names.size() > 1 && text->target == kNoClass) {
      add_none(std::move(text->text), rows, reading);
      continue;
    }
    add_text(*std::move(text), rows, texts, reading);
  }
  finish(rows, texts.size(), reading);
  return texts;
}

std::vector<LabelledText> read_class_table(const Source& source, bool is_regression, Reading& reading) {
  TextRows rows(source);
  if (is_regression && !source.format.none_label.empty())
    refuse("`none_label` is for classes, and not for amounts");
  if (!source.trained.labels.empty()) {
    rows.allow_none(none_label_of(source.format, source.trained));
    return read_labelled(rows, source.trained.labels, reading);
  }
  reading.head = rows.column_names();
  if (!is_regression) return read_classes(rows, source.format, reading);

  reading.head.labels = {reading.head.label_column};
  std::vector<LabelledText> texts = read_labelled(rows, reading.head.labels, reading);
  if (std::ranges::count(texts, texts[0].target, &LabelledText::target) == std::ssize(texts))
    refuse("every row of {} has the value {}; there is nothing to learn", rows.table().name(),
           texts[0].target);
  return texts;
}

TargetScale scale_of(LabelledTexts rows) {
  const auto count = static_cast<double>(rows.size());
  double mean = 0;
  double variance = 0;
  for (const LabelledText& row : rows) mean += row.target / count;
  for (const LabelledText& row : rows) variance += (row.target - mean) * (row.target - mean) / count;
  return {mean, std::sqrt(variance)};
}

// Tokenizing costs next to nothing beside a training step, so only the text is kept.
std::unique_ptr<TaskDataset> examples_of(LabelledTexts rows, LabelledTexts all,
                                         const models::SavedModel& start) {
  const auto make = [rows, example_of = SequenceExamples(all, start), head = start.head](std::int64_t index) {
    EncodedText encoded = example_of(rows[index].text);
    encoded.example.values["label"] = label_array(rows[index].target, head.labels.size() == 1);
    return encoded;
  };
  const auto digest = [rows](std::int64_t index, const Example& example, Checksum& sum) {
    sum.add(example.tokens.at("input_ids").bytes());
    sum.add(std::as_bytes(std::span(&rows[index].target, 1)));
  };
  return std::make_unique<MadeDataset>(std::ssize(rows), make, digest);
}

std::vector<std::int64_t> TaskData::class_sizes() const {
  std::vector<std::int64_t> sizes(outputs());
  for (const LabelledText& text : train) ++sizes[static_cast<int>(text.target)];
  return sizes;
}

}  // namespace levin::tasks
