#include "tasks/classification/unlabelled.hpp"

#include <map>
#include <set>

#include "core/number_text.hpp"
#include "formats/cells.hpp"
#include "tasks/driver/report_parts.hpp"
#include "tasks/heads/linear_probe.hpp"
#include "tasks/tables/named_classes.hpp"
#include "tasks/tables/prose_rows.hpp"

namespace levin::tasks {

ClassNames class_names_in(const FinetuneOptions& options) {
  if (!options.labels.empty() && !options.labels_file.empty())
    refuse("give `labels` or `labels_file`, not both");
  ClassNames classes =
      options.labels_file.empty() ? ClassNames{options.labels} : read_class_names(options.labels_file);
  expect_class_names(classes);
  classes.descriptions.resize(classes.names.size());
  return classes;
}

std::vector<LabelledText> read_unlabelled(std::span<const std::filesystem::path> files, TableFormat format,
                                          LabelledTexts labelled, Reading& reading) {
  constexpr std::size_t kMostTexts = 10'000;  // More would take time, and not move the classes' means.
  std::set<std::uint64_t> known;
  for (const LabelledText& row : labelled) known.insert(row_hash(row.text));
  format = {.text_columns = format.text_columns,
            .header = format.header,
            .encoding = format.encoding,
            .sheet = format.sheet};
  std::map<std::uint64_t, Text> by_hash;
  std::int64_t count = 0;
  for (const std::filesystem::path& file : files) {
    const bool knows_columns = !reading.head.text_columns.empty();
    if (knows_columns) format.text_columns.clear();
    TextRows rows = knows_columns ? rows_to_answer(file, format, reading.head) : rows_of_prose(file, format);
    if (!knows_columns) reading.head = rows.column_names();
    for (std::optional<formats::Row> row; (row = rows.next()); ++count) {
      Text text = rows.text_of(*row);
      const std::uint64_t hash = row_hash(text);
      if (known.contains(hash) || formats::is_blank(text.first + text.second.value_or(""))) continue;
      const auto [place, is_new] = by_hash.try_emplace(hash, text);
      // Copies may differ in letter case, and which of them stays must not depend on their order.
      if (!is_new && std::tie(text.first, text.second) < std::tie(place->second.first, place->second.second))
        place->second = std::move(text);
      if (by_hash.size() > kMostTexts) by_hash.erase(std::prev(by_hash.end()));
    }
    std::ranges::copy(rows.notes(), std::back_inserter(reading.notes));
    std::ranges::copy(rows.warnings(), std::back_inserter(reading.warnings));
  }
  if (by_hash.empty()) refuse("`unlabelled` has no text that is neither blank nor among the labelled rows");
  reading.notes.push_back(
      fmt::format("Different unlabelled texts: {}, from {}", by_hash.size(), counted(count, "row")));
  std::vector<LabelledText> texts;
  texts.reserve(by_hash.size());
  for (auto& [hash, text] : by_hash) texts.push_back({.text = std::move(text)});
  return texts;
}

void fix_inputs(RunSettings& settings, const ClassNames& classes, LabelledTexts unlabelled) {
  Checksum names;
  for (std::size_t id = 0; id < classes.names.size(); ++id)
    names.add(classes.names[id] + '\0' + classes.descriptions[id] + '\0');
  if (!classes.names.empty()) settings.fix("names of the classes (--labels)", to_hex(names.value()));
  Checksum texts;
  for (const LabelledText& row : unlabelled)
    texts.add(row.text.first + '\0' + row.text.second.value_or("") + '\0');
  if (!unlabelled.empty()) settings.fix("texts without labels (--unlabelled)", to_hex(texts.value()));
}

std::vector<Array> features_of(LabelledTexts rows, const models::SavedModel& encoder,
                               const TrainingOptions& training) {
  return frozen_features(encoder, *examples_of(rows, rows, encoder), training);
}

}  // namespace levin::tasks
