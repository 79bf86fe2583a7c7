#include "tasks/tagging/word_tags.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "formats/cells.hpp"
#include "tasks/tagging/tags.hpp"

namespace levin::tasks {

void TaggedRows::add_words(std::vector<std::string> words, const std::vector<std::string>& tags,
                           const std::vector<std::int64_t>& lines) {
  add({.line = lines.front(), .words = std::move(words)});
  for (std::size_t i = 0; i < tags.size(); ++i) {
    const Use first{lines[std::min(i, lines.size() - 1)], tags_.size()};
    tag_ids_.back().push_back(
        tags_.try_emplace(std::string(formats::trimmed(tags[i])), first).first->second.id);
  }
}

void TaggedRows::add(TaggedRow row) {
  rows_.push_back(std::move(row));
  tag_ids_.emplace_back();
}

std::vector<TaggedRow> TaggedRows::finish() && {
  std::vector<std::string> names(tags_.size());
  for (const auto& [name, use] : tags_) names[use.id] = name;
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
    if (formats::parse_number(name)) {
      refuse(
          "{}:{}: the tag {:.60} is a number, which does not show where an entity begins; write names such "
          "as "
          "B-PER and O",
          file_, use.first_line, name);
    }
  }

  for (std::size_t i = 0; i < rows_.size(); ++i) {
    TaggedRow& row = rows_[i];
    if (row.words.empty()) continue;
    std::vector<Tag> tags;
    for (const std::size_t id : tag_ids_[i]) tags.push_back(meanings[id]);
    JoinedWords joined(row.words);
    row.entities = entities_of(tags, joined.spans, CodePoints(joined.text));
    row.text = std::move(joined.text);
  }
  return std::move(rows_);
}

}  // namespace levin::tasks
