#include "tasks/tagging/tags.hpp"

#include <algorithm>
#include <array>

#include "formats/cells.hpp"

namespace levin::tasks {

using Place = Tag::Place;

Tag parse_tag(std::string_view name) {
  name = formats::trimmed(name);
  if (name == "O" || name == "o") return {};
  constexpr std::string_view kPrefixes = "BIELSU";
  constexpr std::array kPlaces{Place::begins, Place::inside, Place::ends,
                               Place::ends,   Place::single, Place::single};
  const std::size_t prefix = name.empty() ? name.npos : kPrefixes.find(name.front());
  if (prefix != name.npos && name.size() > 2 && (name[1] == '-' || name[1] == '_'))
    return {kPlaces[prefix], std::string(name.substr(2)), true};
  return {Place::inside, std::string(name)};
}

std::vector<Tag> parse_tags(const std::vector<std::string>& names) {
  const bool are_prefixes = std::ranges::all_of(
      names, [](const std::string& name) { return name.size() == 1 && name.find_first_of("OBIELSU") == 0; });
  std::vector<Tag> tags;
  tags.reserve(names.size());
  for (const std::string& name : names)
    tags.push_back(parse_tag(are_prefixes && name != "O" ? name + "-entity" : name));
  if (std::ranges::none_of(tags,
                           [](const Tag& tag) { return tag.has_prefix || tag.place == Place::outside; })) {
    for (Tag& tag : tags) tag.place = Place::single;
  }
  return tags;
}

std::vector<Chunk> chunks_of(std::span<const Tag> tags) {
  std::vector<Chunk> chunks;
  bool is_open = false;
  for (std::size_t word = 0; word < tags.size(); ++word) {
    const Tag& tag = tags[word];
    const bool goes_on = tag.place == Place::inside || tag.place == Place::ends;
    if (goes_on && is_open && chunks.back().label == tag.label) {
      ++chunks.back().end;
    } else if (tag.place != Place::outside) {
      chunks.push_back({word, word + 1, tag.label});
    }
    is_open = tag.place == Place::begins || tag.place == Place::inside;
  }
  return chunks;
}

JoinedWords::JoinedWords(std::span<const std::string> words) {
  for (const std::string& word : words) {
    const std::int32_t start = spans.empty() ? 0 : spans.back().end + 1;
    text.append(spans.empty() ? "" : " ").append(word);
    spans.push_back({start, start + CodePoints(word).size()});
  }
}

Entities entities_of(std::span<const Tag> tags, std::span<const Span> words, const CodePoints& text) {
  Entities entities;
  for (const auto& [first, end, label] : chunks_of(tags)) {
    const Span span{words[first].start, words[end - 1].end};
    entities.push_back({label, std::string(text[span]), span.start, span.end});
  }
  return entities;
}

std::vector<std::string> kinds_of(const std::vector<std::string>& tag_names) {
  std::vector<std::string> kinds;
  for (const Tag& tag : parse_tags(tag_names)) {
    if (!tag.label.empty() && std::ranges::count(kinds, tag.label) == 0) kinds.push_back(tag.label);
  }
  return kinds;
}

std::vector<std::string> tag_names(const std::vector<std::string>& labels) {
  std::vector<std::string> names{"O"};
  for (const std::string& label : labels) names.insert(names.end(), {"B-" + label, "I-" + label});
  return names;
}

}  // namespace levin::tasks
