#include "text/corpus_forms.hpp"

#include <algorithm>
#include <array>
#include <span>
#include <utility>
#include <vector>

#include "core/fail.hpp"
#include "formats/json_lines.hpp"
#include "formats/utf8.hpp"
#include "text/characters.hpp"

namespace levin {
namespace {

constexpr auto kFormNames = std::to_array<std::string_view>(
    {"auto", "wikiextractor", "wikitext", "jsonl", "book", "plain", "sentences", "lines", "table"});

}  // namespace

std::string_view to_string(CorpusForm form) { return kFormNames.at(static_cast<std::size_t>(form)); }

CorpusForm parse_corpus_form(std::string_view name) {
  const auto* found = std::ranges::find(kFormNames, name);
  if (found == kFormNames.end()) {
    refuse(
        "unknown form of text \"{}\"; use auto, wikiextractor, wikitext, jsonl, book, plain, sentences or "
        "lines",
        name);
  }
  return static_cast<CorpusForm>(found - kFormNames.begin());
}

namespace text {
namespace {

using formats::opens_json_object;
using Lines = std::span<const std::string_view>;
using Replacement = std::pair<std::string_view, std::string_view>;

// Each text to be replaced holds `marker` at `offset`, which makes the search a `memchr`.
std::string replaced(std::string_view text, char marker, std::size_t offset,
                     std::span<const Replacement> table) {
  std::string result;
  std::size_t done = 0;
  for (std::size_t at = text.find(marker, offset); at != text.npos; at = text.find(marker, at + 1)) {
    const std::size_t begin = at - offset;
    for (const auto& [from, to] : table) {
      if (begin < done || !text.substr(begin).starts_with(from)) continue;
      result.append(text.substr(done, begin - done)).append(to);
      done = begin + from.size();
    }
  }
  return result.append(text.substr(done));
}

bool ends_with_stop(std::string_view line) {
  const std::string_view bare = line.substr(0, line.find_last_not_of("\"') ") + 1);
  return std::u32string_view(U".!?…”’»。！？」।؟").find(last_character(bare)) != std::u32string_view::npos;
}

// Wrapping leaves lines that nearly fill a narrow page and break off inside a sentence.
bool is_hard_wrapped(Lines lines) {
  constexpr std::size_t kWidestPage = 132;
  std::vector<std::size_t> widths;
  for (const std::string_view line : lines) {
    if (!line.empty()) widths.push_back(formats::count_characters(line));
  }
  std::ranges::sort(widths);
  const std::size_t page = widths[widths.size() * 9 / 10];
  int continued = 0;
  int wrapped = 0;
  int stopped = 0;
  int paragraphs = 0;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    if (lines[i].empty()) continue;
    const bool has_stop = ends_with_stop(lines[i]);
    const bool is_last = i + 1 == lines.size() || lines[i + 1].empty();
    stopped += has_stop ? 1 : 0;
    ++(is_last ? paragraphs : continued);
    if (!is_last && !has_stop && formats::count_characters(lines[i]) * 10 >= page * 7) ++wrapped;
  }
  return page <= kWidestPage && wrapped > 0 && wrapped * 2 >= continued && stopped * 4 >= paragraphs;
}

// Another splitter may have made the file, so a few lines may look like two sentences.
bool has_one_sentence_a_line(Lines lines) {
  const auto several =
      std::ranges::count_if(lines, [](auto line) { return split_sentences(line).size() > 1; });
  return several * 20 <= std::ranges::count_if(lines, [](auto line) { return !line.empty(); });
}

void refuse_markup(std::string_view start, std::string_view file_name) {
  if (start.starts_with("<mediawiki")) {
    refuse("{} is a raw MediaWiki dump; extract its text with WikiExtractor first", file_name);
  }
  const bool is_array = start.starts_with('[') && opens_json_object(trim_start(start.substr(1)));
  if (is_array || (opens_json_object(start) && trim(take_line(start)) == "{")) {
    refuse("{} is JSON, but not JSON Lines; write one object a line (`jq -c` does), or use `form = plain`",
           file_name);
  }
}

}  // namespace

CorpusForm recognize_form(std::string_view sample, std::string_view file_name) {
  sample = trim(sample);
  refuse_markup(sample, file_name);
  std::vector<std::string_view> lines;
  while (!sample.empty()) lines.push_back(trim(take_line(sample)));
  if (lines.empty()) return CorpusForm::plain;

  const Lines top = Lines(lines).first(std::min<std::size_t>(lines.size(), 10));
  if (opens_json_object(lines.front()) ||
      std::ranges::count_if(top, opens_json_object) * 2 >= std::ssize(top)) {
    return CorpusForm::jsonl;
  }
  if (std::ranges::any_of(top, opens_article)) return CorpusForm::wikiextractor;
  // A part of WikiText may start inside an article.
  const auto is_heading = [](std::string_view line) { return heading_level(line) > 0; };
  if (is_heading(lines.front()) || std::ranges::count_if(lines, is_heading) >= 3) return CorpusForm::wikitext;
  if (is_hard_wrapped(lines)) return CorpusForm::book;
  return has_one_sentence_a_line(lines) ? CorpusForm::sentences : CorpusForm::plain;
}

int heading_level(std::string_view line) {
  int level = 0;
  for (; line.size() > 4 && line.starts_with("= ") && line.ends_with(" ="); ++level) {
    line = line.substr(2, line.size() - 4);
  }
  return level;
}

bool opens_article(std::string_view line) {
  return (line.starts_with("<doc ") && line.ends_with('>')) || line == "<doc>";
}

std::string without_entities(std::string_view text) {
  static constexpr auto kEntities =
      std::to_array<Replacement>({{"&amp;", "&"}, {"&lt;", "<"}, {"&gt;", ">"}, {"&quot;", "\""}});
  return replaced(text, '&', 0, kEntities);
}

std::string without_wikitext_marks(std::string_view text) {
  static constexpr auto kMarks = std::to_array<Replacement>({{" @-@ ", "-"}, {" @.@ ", "."}, {" @,@ ", ","}});
  return replaced(text, '@', 1, kMarks);
}

}  // namespace text
}  // namespace levin
