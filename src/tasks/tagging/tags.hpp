#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "levin/tasks/tagging.hpp"
#include "levin/tasks/windows.hpp"
#include "tasks/spans/code_points.hpp"

/// From a tag for each word to entities, in IOB1, IOB2, BIOES and BILOU alike.
namespace levin::tasks {

struct Tag {
  enum class Place : std::uint8_t { outside, begins, inside, ends, single };

  Place place = Place::outside;
  std::string label;
  bool has_prefix = false;  ///< One without, such as "PER", is inside an entity.
};

Tag parse_tag(std::string_view name);

/// For all the tags of a file or a model. Plain B and I are of one kind, "entity". Where no word is outside
/// and no tag has a prefix, as with parts of speech, each word is an entity of its own.
std::vector<Tag> parse_tags(const std::vector<std::string>& names);

/// The words [first, end).
struct Chunk {
  std::size_t first = 0;
  std::size_t end = 0;
  std::string label;

  friend auto operator<=>(const Chunk&, const Chunk&) = default;
};

/// As conlleval and seqeval have it: a tag that cannot go on with the entity before it begins one.
std::vector<Chunk> chunks_of(std::span<const Tag> tags);

struct JoinedWords {
  explicit JoinedWords(std::span<const std::string> words);

  std::string text;  ///< With a space between each two.
  std::vector<Span> spans;
};

/// Without scores. `words` are the spans that have the `tags`.
Entities entities_of(std::span<const Tag> tags, std::span<const Span> words, const CodePoints& text);

inline WindowOptions tagging_windows(int sequence_length) { return {sequence_length, sequence_length / 4}; }

/// The kinds of entity that the tags have, each once.
std::vector<std::string> kinds_of(const std::vector<std::string>& tag_names);

/// A model's outputs for these kinds of entity, in IOB2: "O", and then "B-" and "I-" for each.
std::vector<std::string> tag_names(const std::vector<std::string>& labels);

}  // namespace levin::tasks
