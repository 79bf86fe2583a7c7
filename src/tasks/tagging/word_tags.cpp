#include "tasks/tagging/word_tags.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "formats/cells.hpp"
#include "tasks/tables/labels.hpp"
#include "tasks/tagging/tags.hpp"

namespace levin::tasks {

void TaggedRows::name_tags(const std::string& column) {
  uses_.are_parts_of_speech = std::ranges::any_of(
      formats::words_of_name(column),
      [](const std::string& word) { return word == "pos" || word == "upos" || word == "xpos"; });
}

void TaggedRows::add_words(std::vector<std::string> words, const std::vector<std::string>& tags,
                           const std::vector<std::int64_t>& lines) {
  add({.line = lines.front(), .words = std::move(words)});
  for (std::size_t i = 0; i < tags.size(); ++i) {
    const Use first{lines[std::min(i, lines.size() - 1)], tags_.size()};
    uses_.sentences.back().push_back(
        tags_.try_emplace(std::string(formats::trimmed(tags[i])), first).first->second.id);
  }
}

void TaggedRows::add(TaggedRow row) {
  rows_.push_back(std::move(row));
  uses_.sentences.emplace_back();
}

std::vector<TaggedRow> TaggedRows::finish(const Source& source, Reading& reading) {
  uses_.names.resize(tags_.size());
  for (const auto& [name, use] : tags_) uses_.names[use.id] = name;
  const std::vector<std::string> names = standard_names(uses_, source);
  std::vector<std::string> changes;
  for (const auto& [name, use] : tags_) {
    if (names[use.id] != name)
      changes.push_back(fmt::format("{} as {}", name.empty() ? "a blank" : name, names[use.id]));
  }
  has_guessed_ = !changes.empty();
  if (has_guessed_)
    reading.notes.push_back(fmt::format("{}: it reads the tags {}", file_, quoted_list(changes)));

  const std::vector<Tag> meanings = parse_tags(names);
  const auto prefixed = std::ranges::find_if(meanings, &Tag::has_prefix);
  for (const auto& [name, use] : tags_) {
    const Tag& tag = meanings[use.id];
    if (tag.has_prefix || tag.place == Tag::Place::outside) continue;
    if (name.empty()) refuse("{}:{}: a tag is blank; outside an entity it is O", file_, use.first_line);
    if (prefixed != meanings.end()) {
      refuse("{}:{}: the tag \"{:.60}\" is not O, and lacks a prefix such as that of \"{:.60}\"", file_,
             use.first_line, name, names[prefixed - meanings.begin()]);
    }
    if (formats::parse_number(names[use.id])) {
      refuse(
          "{}:{}: the tag {:.60} is a number, and the file does not show what it stands for; write names "
          "such as B-PER and O{}",
          file_, use.first_line, name,
          source.trained.labels.empty() ? ", or give all of those by id in `label_order`" : "");
    }
  }

  for (std::size_t i = 0; i < rows_.size(); ++i) {
    TaggedRow& row = rows_[i];
    if (row.words.empty()) continue;
    std::vector<Tag> tags;
    for (const std::size_t id : uses_.sentences[i]) tags.push_back(meanings[id]);
    JoinedWords joined(row.words);
    row.entities = entities_of(tags, joined.spans, CodePoints(joined.text));
    row.text = std::move(joined.text);
  }
  return std::move(rows_);
}

}  // namespace levin::tasks
