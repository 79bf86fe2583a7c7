#include "tasks/tables/named_classes.hpp"

#include <algorithm>
#include <set>

#include "core/fail.hpp"
#include "formats/cells.hpp"
#include "formats/utf8.hpp"
#include "text/characters.hpp"

namespace levin::tasks {

std::string words_in(std::string_view name) {
  std::string words;
  std::string word;
  const auto end_word = [&] {
    if (word.size() > 1) words += word + ' ';
    word.clear();
  };
  while (!name.empty()) {
    const char* const start = name.data();
    if (text::is_alphabetic(formats::take_character(name))) {
      word.append(start, name.data());
    } else {
      end_word();
    }
  }
  end_word();
  return words;
}

std::string spoken_name(std::string_view name) {
  std::string spoken;
  for (char32_t before = ' '; !name.empty();) {
    const char* const start = name.data();
    const char32_t character = formats::take_character(name);
    if (text::is_lower(before) && text::is_upper(character)) spoken += ' ';
    const bool joins_words = character == '_' || character == '-' || character == '.' || character == '/';
    spoken.append(joins_words ? std::string_view(" ") : std::string_view(start, name.data()));
    before = character;
  }
  return words_in(spoken).empty() ? "" : std::string(text::trim(spoken));
}

std::string class_text(std::string_view name, std::string_view description) {
  std::string spoken = spoken_name(name);
  description = text::trim(description);
  if (description.empty()) return spoken;
  return spoken.empty() ? std::string(description) : fmt::format("{}: {}", spoken, description);
}

void expect_class_names(const ClassNames& classes) {
  constexpr std::size_t kMostClasses = 10'000;
  constexpr std::size_t kMostBytes = 4096;
  const auto& [names, descriptions] = classes;
  if (names.size() > kMostClasses)
    refuse("`labels` may have {} names, and has {}", kMostClasses, names.size());
  if (!descriptions.empty() && descriptions.size() != names.size())
    refuse("`labels` has {} names, and there are {} descriptions", names.size(), descriptions.size());
  const auto is_long = [](const std::string& text) { return text.size() > kMostBytes; };
  if (std::ranges::any_of(names, is_long) || std::ranges::any_of(descriptions, is_long))
    refuse("a name in `labels`, or its description, may have {} bytes", kMostBytes);
  std::set<std::string_view> earlier;
  for (const std::string& name : names) {
    if (formats::is_blank(name)) refuse("`labels` has a blank name");
    if (name.ends_with(',') || (names.size() == 1 && name.find(',') != std::string::npos))
      refuse("\"{:.60}\" is taken for one name; give `labels` one by one, with no commas between them", name);
    if (!earlier.insert(formats::trimmed(name)).second) refuse("`labels` has \"{:.60}\" twice", name);
  }
}

}  // namespace levin::tasks
