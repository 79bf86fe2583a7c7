#include "text/corpus_file.hpp"

#include <fmt/ranges.h>

#include <utility>

#include "core/fail.hpp"
#include "formats/cells.hpp"
#include "formats/json.hpp"
#include "formats/rows/open_rows.hpp"
#include "text/characters.hpp"
#include "text/corpus_forms.hpp"

namespace levin::text {
namespace {

constexpr std::size_t kChunkBytes = std::size_t{128} << 10;
constexpr std::size_t kSampleBytes = std::size_t{16} << 10;

formats::LineOptions line_options(const Corpus& corpus) {
  return {.encoding = corpus.encoding,
          .advice = formats::LineOptions().advice + ", or use `skip_bad_lines`",
          .keep_damaged = corpus.skip_bad_lines};
}

formats::TableOptions table_options(const Corpus& corpus) {
  formats::TableOptions options{
      .header = corpus.header,
      .encoding = corpus.encoding,
      .sheet = corpus.sheet,
      .bad_rows = corpus.skip_bad_lines ? formats::BadRows::skip : formats::BadRows::refuse,
      .option_to_skip = "`skip_bad_lines`"};
  options.goes_by_number = formats::parse_number(corpus.text_column).has_value();
  if (!options.goes_by_number)
    options.hints.wanted = {corpus.text_column.empty() ? corpus.text_field : corpus.text_column};
  return options;
}

std::size_t column_of_texts(const formats::TableReader& table, const Corpus& corpus) {
  if (!corpus.text_column.empty()) return table.column(corpus.text_column);
  if (const auto column = table.find_column(corpus.text_field)) return *column;
  refuse("{} is a table with the columns \"{:.60}\"; name that of the texts with `text_column`", table.name(),
         fmt::join(table.columns(), "\", \""));
}

std::string title_of(std::string_view tag) {
  constexpr std::string_view kAttribute = " title=\"";
  const std::size_t at = tag.find(kAttribute);
  if (at == std::string_view::npos) return {};
  tag.remove_prefix(at + kAttribute.size());
  return without_entities(trim(tag.substr(0, tag.rfind('"'))));
}

std::string text_of(const formats::JsonObject& object, const std::string& field) {
  if (!object.has(field)) {
    const std::string keys = fmt::format("{}", fmt::join(object.keys(), ", "));
    refuse("{}: the object has no text in \"{}\" (its fields: {})", object.source(), field,
           keys.substr(0, 200));
  }
  auto text = object.get<std::string>(field);
  const bool is_wikiextractor = object.has("id") && object.has("url") && object.has("title");
  if (!is_wikiextractor) return text;
  text = without_entities(text);
  std::string_view body = text;
  const bool has_title = trim(take_line(body)) == without_entities(object.get<std::string>("title"));
  return has_title ? std::string(body) : text;
}

}  // namespace

void Chunk::clear() {
  text.clear();
  paragraphs.clear();
  lines = skipped_lines = 0;
  warnings.clear();
}

void Chunk::add_document(std::string_view document, std::int64_t line_number) {
  bool starts_document = true;
  while (!document.empty()) {
    const std::string_view paragraph = trim(take_line(document));
    if (!paragraph.empty()) add(paragraph, line_number, std::exchange(starts_document, false));
  }
}

void Chunk::add(std::string_view paragraph, std::int64_t line_number, bool starts_document) {
  text += paragraph;
  paragraphs.push_back({text.size(), line_number, starts_document});
}

void Chunk::unpack_json(const Corpus& corpus) {
  Chunk unpacked;
  for_each_paragraph([&](std::string_view json, const Paragraph& line) {
    std::string document;
    try {
      const auto object = formats::JsonObject::parse(formats::with_finite_numbers(json),
                                                     fmt::format("{}:{}", file_name, line.line_number));
      document = text_of(object, corpus.text_field);
    } catch (const InputError& error) {
      if (!corpus.skip_bad_lines) {
        refuse("{}; correct the line, name the field with `text_field`, or use `skip_bad_lines`",
               error.what());
      }
      ++skipped_lines;
    }
    unpacked.add_document(document, line.line_number);
  });
  text = std::move(unpacked.text);
  paragraphs = std::move(unpacked.paragraphs);
}

CorpusFile::CorpusFile(const std::filesystem::path& path, const Corpus& corpus)
    : name_(path.string()), form_(corpus.form) {
  const bool may_be_table = form_ == CorpusForm::automatic && !formats::is_pipe(path);
  if (!corpus.text_column.empty() || (may_be_table && formats::is_table_by_form(path))) {
    try {
      column_ = column_of_texts(table_.emplace(path, table_options(corpus)), corpus);
      form_ = CorpusForm::table;
      return;
    } catch (const InputError&) {
      // Among a project's documents, YAML is far more often a setting than a table.
      if (!corpus.text_column.empty() || !formats::has_yaml_extension(path)) throw;
      table_.reset();
    }
  }
  lines_.emplace(path, line_options(corpus));
  if (form_ != CorpusForm::automatic) return;
  form_ = recognize_form(lines_->peek({.bytes = kSampleBytes}).substr(0, kSampleBytes), name_);
  if (form_ != CorpusForm::jsonl) warning_ = formats::warning_if_table(*lines_, path);
}

bool CorpusFile::read(Chunk& chunk) {
  chunk.clear();
  chunk.file_name = name_;
  chunk.form = form_;
  if (!warning_.empty()) chunk.warnings.push_back(std::exchange(warning_, {}));
  return table_ ? read_rows(chunk) : read_lines(chunk);
}

bool CorpusFile::read_lines(Chunk& chunk) {
  while (chunk.text.size() < kChunkBytes) {
    const auto line = lines_->next();
    if (!line) {
      end_wrapped_paragraph(chunk);
      return false;
    }
    if (!line->empty()) ++chunk.lines;
    if (lines_->damaged()) {
      ++chunk.skipped_lines;
    } else {
      add_line(trim(*line), chunk);
    }
  }
  return true;
}

bool CorpusFile::read_rows(Chunk& chunk) {
  while (chunk.text.size() < kChunkBytes) {
    const auto row = table_->next();
    if (!row) {
      chunk.lines += chunk.skipped_lines = table_->skipped_rows();
      chunk.warnings = table_->warnings();
      if (blank_rows_ > 0)
        chunk.warnings.push_back(fmt::format("{}: rows whose text is blank: {}", name_, blank_rows_));
      return false;
    }
    if (!table_->expect_texts(*row, {&column_, 1})) continue;
    ++chunk.lines;
    if (trim(row->cells[column_]).empty()) ++blank_rows_;
    chunk.add_document(row->cells[column_], row->line);
  }
  return true;
}

void CorpusFile::add_line(std::string_view line, Chunk& chunk) {
  switch (form_) {
    case CorpusForm::wikiextractor: return add_wikiextractor_line(line, chunk);
    case CorpusForm::book: return add_book_line(line, chunk);
    case CorpusForm::wikitext: {
      const int level = heading_level(line);
      if (level == 1) starts_document_ = true;
      if (level == 0) add_paragraph(without_wikitext_marks(line), chunk);
      return;
    }
    default:
      if (line.empty() || form_ == CorpusForm::jsonl || form_ == CorpusForm::lines) starts_document_ = true;
      add_paragraph(line, chunk);
  }
}

void CorpusFile::add_wikiextractor_line(std::string_view line, Chunk& chunk) {
  if (opens_article(line) || line == "</doc>") {
    starts_document_ = true;
    title_ = title_of(line);
  } else if (!line.empty()) {
    const std::string paragraph = without_entities(line);
    if (paragraph != std::exchange(title_, {})) add_paragraph(trim(paragraph), chunk);
  }
}

void CorpusFile::add_book_line(std::string_view line, Chunk& chunk) {
  if (line.empty()) {
    if (wrapped_.empty()) starts_document_ = true;
    return end_wrapped_paragraph(chunk);
  }
  if (!wrapped_.empty()) wrapped_ += ' ';
  wrapped_ += line;
  // A book with no empty line would be one paragraph. Cut it at the end of a sentence, if one comes.
  if (wrapped_.size() > (line.ends_with('.') ? 1 : 8) * kChunkBytes) end_wrapped_paragraph(chunk);
}

void CorpusFile::end_wrapped_paragraph(Chunk& chunk) {
  add_paragraph(wrapped_, chunk);
  wrapped_.clear();
}

void CorpusFile::add_paragraph(std::string_view paragraph, Chunk& chunk) {
  if (!paragraph.empty()) chunk.add(paragraph, lines_->line_number(), std::exchange(starts_document_, false));
}

}  // namespace levin::text
