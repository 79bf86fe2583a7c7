#include "tasks/classification/task_data.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/checksum.hpp"
#include "core/fail.hpp"
#include "tasks/driver/held_out.hpp"
#include "tasks/inference/text_batches.hpp"
#include "tasks/tables/label_lists.hpp"
#include "tasks/tables/reading.hpp"

namespace levin::tasks {
namespace {

void finish_reading(const TextRows& rows, const LabelledTexts& texts, TaskData& data) {
  std::ranges::copy(rows.notes(), std::back_inserter(data.notes));
  std::ranges::copy(rows.warnings(), std::back_inserter(data.warnings));
  data.skipped_rows += rows.table().skipped_rows();
  if (texts.empty()) refuse("{} has no rows with a text and a label", rows.table().name());
}

void add_text(LabelledText text, const TextRows& rows, LabelledTexts& texts) {
  expect_room(rows.table(), texts.size());
  texts.push_back(std::move(text));
}

LabelledTexts read_all(TextRows& rows, TaskData& data) {
  const Labels labels(data.head.labels);
  LabelledTexts texts;
  while (auto text = rows.next_labelled(labels)) add_text(*std::move(text), rows, texts);
  finish_reading(rows, texts, data);
  return texts;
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

/// Reads the training rows, and finds the classes in them.
void read_classes(TextRows& rows, TaskData& data) {
  std::map<std::string, std::int64_t> counts;
  std::vector<const std::string*> cells;
  while (const auto row = rows.next()) {
    const auto entry = counts.try_emplace(rows.label_of(*row)).first;
    ++entry->second;
    cells.push_back(&entry->first);
    add_text({.text = rows.text_of(*row), .line = row->line}, rows, data.train);
  }
  finish_reading(rows, data.train, data);
  const Labels labels = Labels::found_in(counts, data.warnings);
  data.head.labels = labels.names();
  check_classes(labels.names(), cells.size(), rows);

  for (std::size_t i = 0; i < cells.size(); ++i) data.train[i].target = *labels.find(*cells[i]);
  const std::vector<std::int64_t> sizes = data.class_sizes();
  std::vector<std::string> lone;
  for (std::size_t id = 0; id < sizes.size(); ++id) {
    if (sizes[id] == 1) lone.push_back(labels.names()[id]);
  }
  data.notes.push_back(fmt::format("{} classes: {}", sizes.size(), quoted_list(labels.names())));
  if (are_tags(labels.names()) && labels.find("O"))
    data.warnings.emplace_back("The classes look like the tags of words. If they are, use `task = tagging`");
  if (!lone.empty())
    data.warnings.push_back("Classes with a single row, which may be slips: " + quoted_list(lone));
}

void read_values(TextRows& rows, TaskData& data) {
  data.head.labels = {data.head.label_column};
  data.train = read_all(rows, data);
  const auto count = static_cast<double>(data.train.size());
  double mean = 0;
  double variance = 0;
  for (const LabelledText& text : data.train) mean += text.target / count;
  for (const LabelledText& text : data.train) variance += (text.target - mean) * (text.target - mean) / count;
  if (std::ranges::all_of(data.train,
                          [&](const LabelledText& text) { return text.target == data.train[0].target; })) {
    refuse("every row of {} has the value {}; there is nothing to learn", rows.table().name(),
           data.train[0].target);
  }
  data.scale = {mean, std::sqrt(variance)};
}

std::uint64_t hash_of(const Text& text, const Tokenizer& tokenizer) {
  std::vector<std::int32_t> ids = tokenizer.encode(text.first);
  ids.push_back(tokenizer.special().sep);
  tokenizer.append(text.second.value_or(""), ids);
  return checksum(std::as_bytes(std::span(ids)));
}

/// The rows that have one text.
struct Group {
  std::int64_t rows = 0;
  double target = 0;  ///< The least of theirs.
  bool held = false;
};

/// Groups by class, or by the tenth of the sorted targets that they fall in; within each, by their hashes.
std::map<double, std::vector<Group*>> strata_of(std::map<std::uint64_t, Group>& groups, bool regression,
                                                double fraction) {
  std::vector<double> sorted;
  sorted.reserve(groups.size());
  for (const auto& [hash, group] : groups) sorted.push_back(group.target);
  std::ranges::sort(sorted);
  const auto count = static_cast<double>(sorted.size());
  const double bands = std::clamp(std::floor(fraction * count), 1.0, 10.0);
  std::map<double, std::vector<Group*>> strata;
  for (auto& [hash, group] : groups) {
    const auto rank = static_cast<double>(std::ranges::lower_bound(sorted, group.target) - sorted.begin());
    strata[regression ? std::floor(bands * rank / count) : group.target].push_back(&group);
  }
  return strata;
}

void hold_share(const std::vector<Group*>& stratum, double fraction) {
  std::vector<std::int64_t> sizes;
  sizes.reserve(stratum.size());
  double wanted = 0;
  for (const Group* group : stratum)
    wanted += fraction * static_cast<double>(sizes.emplace_back(group->rows));
  const std::vector<bool> is_held = groups_to_hold(sizes, wanted);
  for (std::size_t i = 0; i < stratum.size(); ++i) stratum[i]->held = is_held[i];
}

}  // namespace

std::vector<std::int64_t> TaskData::class_sizes() const {
  std::vector<std::int64_t> sizes(outputs());
  for (const LabelledText& text : train) ++sizes[static_cast<int>(text.target)];
  return sizes;
}

TaskData read_glue(const Glue& glue) {
  TaskData data{.head = glue.head(), .monitor = {"val_" + glue.metric(), Goal::maximize}};
  const auto read = [&](TextRows rows) { return read_all(rows, data); };
  data.train = read(glue.train());
  data.validation = read(glue.development());
  if (glue.has_mismatched()) data.mismatched = read(glue.mismatched());
  return data;
}

TaskData read_tables(const std::filesystem::path& train, const std::filesystem::path& validation,
                     const TableFormat& format, bool regression) {
  TextRows rows(train, format, {}, RowUse::labelled);
  TaskData data{.head = rows.column_names()};
  if (regression) {
    read_values(rows, data);
  } else {
    read_classes(rows, data);
    data.monitor = {"val_macro_f1", Goal::maximize};
  }
  if (!validation.empty()) {
    TextRows others(validation, format, data.head, RowUse::labelled);
    data.validation = read_all(others, data);
  }
  return data;
}

void hold_out(TaskData& data, double fraction, const Tokenizer& tokenizer) {
  expect_validation_fraction(fraction);
  std::map<std::uint64_t, Group> groups;
  std::vector<const Group*> group_of_row;
  for (const LabelledText& text : data.train) {
    Group& group = groups[hash_of(text.text, tokenizer)];
    group.target = group.rows++ == 0 ? text.target : std::min(group.target, text.target);
    group_of_row.push_back(&group);
  }
  for (const auto& [key, stratum] : strata_of(groups, data.is_regression(), fraction))
    hold_share(stratum, fraction);

  LabelledTexts all = std::exchange(data.train, {});
  for (std::size_t i = 0; i < all.size(); ++i) {
    (group_of_row[i]->held ? data.validation : data.train).push_back(std::move(all[i]));
  }
  if (data.validation.empty()) {
    refuse("the table has too few different texts to hold some out; add rows, or use `validation`");
  }
}

TextDataset::TextDataset(const LabelledTexts& texts, Tokenizer tokenizer, int sequence_length,
                         bool regression)
    : texts_(&texts),
      tokenizer_(std::move(tokenizer)),
      sequence_length_(sequence_length),
      regression_(regression) {
  Checksum sum;
  for (const LabelledText& text : texts) {
    const EncodedText encoded = encode(text.text, tokenizer_, sequence_length_);
    sum.add(encoded.example.tokens.at("input_ids").bytes());
    sum.add(std::as_bytes(std::span(&text.target, 1)));
    truncated_ += encoded.truncated ? 1 : 0;
  }
  fingerprint_ = sum.value();
}

// Tokenizing costs next to nothing beside a training step, so only the text is kept.
Example TextDataset::get(std::int64_t index, const Pass& /*pass*/) const {
  const LabelledText& text = texts_->at(index);
  Example example = encode(text.text, tokenizer_, sequence_length_).example;
  example.values["label"] = label_array(text.target, regression_);
  return example;
}

}  // namespace levin::tasks
