#include "tasks/tagging/conll.hpp"

#include <algorithm>
#include <set>

#include "core/fail.hpp"
#include "formats/cells.hpp"
#include "formats/rows/open_rows.hpp"
#include "formats/table_folder.hpp"
#include "tasks/tables/columns.hpp"
#include "tasks/tagging/tags.hpp"
#include "tasks/tagging/word_table.hpp"

namespace levin::tasks {
namespace {

using formats::Cells;
using Lines = std::vector<std::string_view>;

bool is_break(std::string_view line) { return formats::is_blank(line) || line.starts_with("-DOCSTART-"); }

// Between tabs, a word may hold a space or be one.
Cells fields_of(std::string_view line) {
  const bool has_tabs = formats::trimmed(line).find('\t') != line.npos || line.starts_with(" \t");
  std::string spaced(line);
  if (!has_tabs) std::ranges::replace(spaced, '\t', ' ');
  Cells fields = formats::split_plainly(spaced, has_tabs ? '\t' : ' ');
  std::erase(fields, "");
  for (std::string& field : fields) field = std::string(formats::trimmed(field));
  while (!fields.empty() && fields.back().empty()) fields.pop_back();
  return fields;
}

// Those that surely hold a word, which may also start with #.
Lines first_word_lines(formats::LineReader& reader) {
  Lines lines = formats::first_lines(reader, SIZE_MAX).lines;
  std::erase_if(lines, [](std::string_view line) { return is_break(line) || line.starts_with('#'); });
  return lines;
}

bool is_entity_tag(const std::string& name) { return name == "O" || parse_tag(name).has_prefix; }

bool names_tags(const std::string& field) {
  const std::set<std::string> names{"tag", "tags", "label", "labels", "ner", "ner_tag", "ner_tags", "entity"};
  return names.contains(formats::folded(field));
}

bool is_header(const Cells& fields) {
  return std::any_of(fields.begin() + 1, fields.end(), names_tags) &&
         std::ranges::none_of(fields, is_entity_tag);
}

// Such a table may leave a sentence's number blank, or have a title. CoNLL has neither.
bool heads_word_table(std::string_view line) {
  return std::ranges::any_of(std::string_view("\t,;|"), [&](char delimiter) {
    const Cells names = formats::split_plainly(line, delimiter);
    return names.size() > 2 && std::ranges::any_of(names, names_sentences) &&
           std::ranges::any_of(names, names_tags);
  });
}

bool reads_like_conll(const Lines& lines, const Source& source) {
  constexpr std::size_t kTitleLines = 30;
  const std::span top = std::span(lines).first(std::min(lines.size(), kTitleLines));
  if (source.guess == Guessing::whole_file && source.format.header &&
      std::ranges::any_of(top, heads_word_table))
    return false;
  const auto is_of_a_table = [](std::string_view line) {
    const auto is_list = [](const std::string& field) {
      return formats::trimmed(field).find(' ') != field.npos || (field.size() > 1 && field.starts_with('['));
    };
    const Cells fields = fields_of(line);
    const bool has_other_delimiter = fields.size() == 1 && line.find_first_of(",;|") != line.npos;
    return has_other_delimiter || formats::opens_json_object(line) || std::ranges::any_of(fields, is_list);
  };
  return 2 * std::ranges::count_if(lines, is_of_a_table) < std::ssize(lines);
}

class Layout {
 public:
  Layout(const Lines& lines, const Source& source, const std::string& file) : file_(file) {
    std::map<std::size_t, std::size_t> lines_by_count;
    for (const std::string_view line : lines) {
      sample_.push_back(fields_of(line));
      const std::size_t count = sample_.back().size();
      if (++lines_by_count[count] > lines_by_count[columns]) columns = count;
    }
    if (columns < 2)
      refuse("{} is neither a table nor CoNLL, which has a word and its tag on each line", file);
    std::erase_if(sample_, [&](const Cells& fields) { return fields.size() != columns; });
    if (source.format.header && is_header(sample_.front())) {
      header = sample_.front();
      sample_.erase(sample_.begin());
    }
    std::size_t repeats = 0;
    for (std::size_t i = 1; i < sample_.size(); ++i) repeats += sample_[i][0] == sample_[i - 1][0] ? 1 : 0;
    names_sentences = columns > 2 && 2 * repeats >= sample_.size();
    is_numbered = columns > 2 && !names_sentences && is_mostly(sample_, 0, [](const std::string& field) {
                    return formats::parse_number(field).has_value();
                  });
    choose(source);
    for (const Cells& fields : sample_) tags_.insert(fields[tag]);
  }

  bool is_comment(std::string_view line, const Cells& fields) const {
    if (!line.starts_with('#')) return false;
    if (fields.size() != columns || word != 0) return true;
    const bool may_be_prose = line.starts_with("# ") || line.find('\t') == line.npos;
    return may_be_prose && !is_entity_tag(fields[tag]) && !tags_.contains(fields[tag]);
  }

  std::size_t columns = 0;
  std::size_t word = 0;
  std::size_t tag = 1;
  // The first column may number the words, or name their sentence.
  bool is_numbered = false;
  bool names_sentences = false;
  bool is_conllu = false;  // Whether its parts of speech are read.
  Cells header;

 private:
  std::optional<std::size_t> find(const std::string& name) const {
    for (std::size_t column = 0; column < columns; ++column) {
      if (name == std::to_string(column + 1) ||
          (!header.empty() && formats::folded(header[column]) == formats::folded(name)))
        return column;
    }
    return std::nullopt;
  }

  // The column that is named; or the one that was named in training, if this file leaves a choice.
  std::optional<std::size_t> given(const std::string& name, const std::string& trained) const {
    if (name.empty()) return columns > 2 ? find(trained) : std::nullopt;
    if (const auto column = find(name)) return column;
    refuse("{} is CoNLL with {} columns, which go by number, and has no column \"{}\"", file_, columns, name);
  }

  // Phrases are tagged as entities are. They count only where there is nothing else.
  std::optional<std::size_t> guess_tags() const {
    if (columns == 2) return 1 - word;
    std::vector<std::size_t> found;
    for (std::size_t column = 0; column < columns; ++column) {
      if (column != word &&
          (header.empty() ? is_mostly(sample_, column, is_entity_tag) : names_tags(header[column])))
        found.push_back(column);
    }
    const auto holds_phrases = [&](std::size_t column) {
      return std::ranges::any_of(
          sample_, [&](const Cells& fields) { return parse_tag(fields[column]).label == "NP"; });
    };
    if (found.size() > 1) std::erase_if(found, holds_phrases);
    return found.size() == 1 ? std::optional(found.front()) : std::nullopt;
  }

  // CoNLL-U has ten columns. The fourth has the universal tags, and the fifth those of the language.
  std::optional<std::size_t> parts_of_speech() const {
    if (columns != 10 || !is_numbered) return std::nullopt;
    for (std::size_t column = 0; column < columns; ++column) {
      if (is_mostly(sample_, column, is_entity_tag)) return std::nullopt;
    }
    for (const std::size_t column : {3, 4}) {
      if (is_mostly(sample_, column, [](const std::string& field) { return field != "_"; })) return column;
    }
    return std::nullopt;
  }

  void choose(const Source& source) {
    const auto first = [](const Cells& names) { return names.empty() ? "" : names.front(); };
    word = given(first(source.format.text_columns), first(source.trained.text_columns))
               .value_or(is_numbered || names_sentences ? 1 : 0);
    std::optional<std::size_t> found = given(source.format.label_column, source.trained.label_column);
    if (!found) found = guess_tags();
    if (!found) {
      found = parts_of_speech();
      is_conllu = found.has_value();
    }
    if (!found)
      refuse("{}: cannot tell which of its {} columns holds the tags; give its number in `label_column`",
             file_, columns);
    if (*found == word) refuse("{}: the column {} is given for both the words and the tags", file_, word + 1);
    tag = *found;
  }

  const std::string& file_;
  std::vector<Cells> sample_;
  std::set<std::string> tags_;
};

struct Sentence {
  Cells words;
  Cells tags;
  std::vector<std::int64_t> lines;
  std::string problem;  // The first, after its line.

  void add(Cells fields, std::int64_t line, const Layout& layout, bool is_damaged) {
    const auto reject = [&](const std::string& reason) {
      if (problem.empty()) problem = fmt::format("{}: {}", line, reason);
    };
    if (is_damaged) return reject("the line is not valid text; " + formats::LineOptions().advice);
    if (fields.size() != layout.columns)
      return reject(fmt::format("expected {} columns, found {}", layout.columns, fields.size()));
    // CoNLL-U has further lines for contractions ("3-4") and for words that are left out ("5.1").
    if (layout.is_numbered && fields[0].find_first_of("-.") != std::string::npos) return;
    if (formats::is_blank(fields[layout.word])) return;
    words.push_back(std::move(fields[layout.word]));
    tags.push_back(std::move(fields[layout.tag]));
    lines.push_back(line);
  }
};

}  // namespace

bool is_conll(const std::filesystem::path& file, const Source& source) {
  const std::string extension = formats::extension_of(file);
  if (extension == ".csv" || extension == ".jsonl" || extension == ".json" || formats::is_table_by_form(file))
    return false;
  formats::LineReader reader(file, {.encoding = source.format.encoding, .keep_damaged = true});
  return reads_like_conll(first_word_lines(reader), source);
}

void read_conll(const formats::StoredFile& file, const Source& source, TaggedRows& rows, Reading& reading) {
  formats::LineReader reader(file.path(), {.encoding = source.format.encoding, .keep_damaged = true});
  const Layout layout(first_word_lines(reader), source, file.name());
  if (layout.is_conllu) rows.name_tags("upos");
  if (!layout.header.empty()) rows.name_tags(layout.header[layout.tag]);
  Sentence sentence;
  std::string sentence_name;
  std::string first_problem;
  const auto end_sentence = [&] {
    Sentence done = std::exchange(sentence, {});
    if (done.problem.empty()) {
      if (!done.words.empty()) rows.add_words(std::move(done.words), done.tags, done.lines);
    } else if (!source.format.skip_bad_rows) {
      refuse("{}:{}. `skip_bad_rows` leaves such sentences out", file.name(), done.problem);
    } else if (reading.skipped_rows++ == 0) {
      first_problem = done.problem;
    }
  };
  for (std::optional<std::string_view> line; source.wants_more(rows.size()) && (line = reader.next());) {
    Cells fields = fields_of(*line);
    if (is_break(*line) || fields.empty()) {
      end_sentence();
    } else if (!layout.is_comment(*line, fields) && fields != layout.header) {
      if (layout.names_sentences && std::exchange(sentence_name, fields.at(0)) != fields[0]) end_sentence();
      sentence.add(std::move(fields), reader.line_number(), layout, reader.damaged());
    }
  }
  end_sentence();

  if (reading.skipped_rows > static_cast<std::int64_t>(rows.size()))
    refuse("{}: most of its sentences are bad, which is too many to skip. The first is on line {}",
           file.name(), first_problem);
  if (rows.size() == 0) refuse("{} has no sentences", file.name());
  if (reading.skipped_rows > 0) {
    reading.warnings.push_back(fmt::format("{}: bad sentences were skipped: {}. The first is on line {}",
                                           file.name(), reading.skipped_rows, first_problem));
  }
  reading.notes.push_back(fmt::format("{}: words from column {}, tags from column {}", file.name(),
                                      layout.word + 1, layout.tag + 1));
  // A guess is for one file, and the next may have other columns.
  reading.head.text_columns = source.format.text_columns;
  reading.head.label_column = source.format.label_column;
}

bool read_conll_folder(const Source& source, TaggedRows& rows, Reading& reading) {
  if (!formats::is_folder_or_glob(source.path)) return false;
  const formats::TableFolder folder(source.path, source.split);
  if (!is_conll(folder.files.front(), source)) return false;
  std::ranges::copy(folder.warnings, std::back_inserter(reading.warnings));
  for (const std::filesystem::path& file : folder.files)
    read_conll(formats::StoredFile(file), source, rows, reading);
  if (folder.files.size() == 1) rows.name_file(folder.files.front());
  return true;
}

}  // namespace levin::tasks
