#include "tasks/tables/fields.hpp"

#include <algorithm>
#include <array>

#include "core/fail.hpp"
#include "formats/cells.hpp"
#include "formats/table_layout.hpp"

namespace levin::tasks {
namespace {

// A field's name ends in one of these words.
constexpr auto kTitles = std::to_array<std::string_view>(
    {"subject", "title",     "headline", "heading", "summary", "caption",  "betreff", "titel",  "überschrift",
     "objet",   "titre",     "asunto",   "título",  "titulo",  "assunto",  "oggetto", "titolo", "onderwerp",
     "тема",    "заголовок", "标题",     "主题",    "件名",    "タイトル", "제목"});
constexpr auto kBodies =
    std::to_array<std::string_view>({"text", "body", "message", "content", "description", "review",
                                     "abstract", "article", "selftext", "tweet"});
constexpr auto kNotes = std::to_array<std::string_view>(
    {"note", "notes", "comment", "comments", "remark", "remarks", "details", "feedback"});

template <class Words>
bool ends_in(const std::string& name, const Words& usual) {
  const std::vector<std::string> words = formats::words_of_name(name);
  return !words.empty() && std::ranges::count(usual, words.back()) > 0;
}

}  // namespace

bool is_name_of_a_field(const std::string& name) {
  return ends_in(name, kTitles) || ends_in(name, kBodies) || ends_in(name, kNotes);
}

bool are_fields(const std::vector<std::string>& columns) {
  if (columns.size() != 2) return columns.size() > 2;
  // Two of a kind, such as "source_text" and "target_text", are there to be compared.
  const auto last_word = [](const std::string& name) {
    const std::vector<std::string> words = formats::words_of_name(name);
    return words.empty() ? "" : words.back();
  };
  if (last_word(columns[0]) == last_word(columns[1])) return false;
  const auto is_beside_a_text = [](const std::string& name) {
    return ends_in(name, kTitles) || ends_in(name, kNotes);
  };
  const auto is_query = [&](const std::string& name) { return last_word(name) == "query"; };
  return std::ranges::none_of(columns, is_query) &&
         (std::ranges::any_of(columns, is_beside_a_text) || std::ranges::all_of(columns, is_name_of_a_field));
}

bool reads_fields(const models::HeadInfo& head) {
  return !head.labels.empty() && are_fields(head.text_columns);
}

std::size_t main_field(const std::vector<std::string>& columns) {
  const auto rank = [](const std::string& name) {
    if (ends_in(name, kBodies)) return 0;
    if (ends_in(name, kTitles)) return 3;
    return ends_in(name, kNotes) ? 2 : 1;
  };
  return std::ranges::min_element(columns, {}, rank) - columns.begin();
}

Text text_of_fields(std::span<const std::string> fields) {
  if (fields.empty()) refuse("a text needs at least one field");
  if (fields.size() == 1) return {fields[0]};
  if (fields.size() == 2) return {fields[0], fields[1]};
  std::string joined;
  for (const std::string& field : fields) {
    if (formats::is_blank(field)) continue;
    if (!joined.empty()) joined += '\n';
    joined += formats::trimmed(field);
  }
  return {joined};
}

}  // namespace levin::tasks
