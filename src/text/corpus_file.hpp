#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/table.hpp"
#include "levin/corpus.hpp"

namespace levin::text {

/// A run of paragraphs from one file: the unit of work of a pass over a corpus. A document may go on from one
/// chunk into the next, so that no document has to fit in memory.
struct Chunk {
  struct Paragraph {
    std::size_t end;  ///< In `text`.
    std::int64_t line_number;
    bool starts_document;
  };

  std::string file_name;
  CorpusForm form = CorpusForm::plain;
  std::string text;
  std::vector<Paragraph> paragraphs;
  std::int64_t lines = 0;  ///< Or rows, that hold something. Skipped ones count too.
  std::int64_t skipped_lines = 0;
  std::vector<std::string> warnings;

  void clear();
  void add_document(std::string_view document, std::int64_t line_number);
  void add(std::string_view paragraph, std::int64_t line_number, bool starts_document);

  /// Turns lines of JSON into the paragraphs that they hold. Reading leaves that to the working threads.
  void unpack_json(const Corpus& corpus);

  /// Calls `visit(text, paragraph)` for each paragraph.
  template <class Visit>
  void for_each_paragraph(Visit visit) const {
    std::size_t begin = 0;
    for (const Paragraph& paragraph : paragraphs) {
      visit(std::string_view(text).substr(begin, paragraph.end - begin), paragraph);
      begin = paragraph.end;
    }
  }

  /// Calls `visit(sentence, starts_document)` for each sentence.
  template <class Visit>
  void for_each_sentence(Visit visit) const {
    for_each_paragraph([&](std::string_view whole, const Paragraph& paragraph) {
      if (form == CorpusForm::sentences) return visit(whole, paragraph.starts_document);
      bool starts_document = paragraph.starts_document;
      for (const std::string_view sentence : split_sentences(whole)) {
        visit(sentence, starts_document);
        starts_document = false;
      }
    });
  }
};

/// Reads one file of a corpus as chunks, whose bounds depend on its contents alone.
class CorpusFile {
 public:
  CorpusFile(const std::filesystem::path& path, const Corpus& corpus);

  /// Fills `chunk`, and returns whether the file goes on after it.
  bool read(Chunk& chunk);

  std::int64_t stored_bytes_read() const {
    return table_ ? table_->stored_bytes_read() : lines_->stored_bytes_read();
  }

 private:
  bool read_lines(Chunk& chunk);
  bool read_rows(Chunk& chunk);
  void add_line(std::string_view line, Chunk& chunk);
  void add_wikiextractor_line(std::string_view line, Chunk& chunk);
  void add_book_line(std::string_view line, Chunk& chunk);
  void end_wrapped_paragraph(Chunk& chunk);
  void add_paragraph(std::string_view paragraph, Chunk& chunk);

  std::string name_;
  std::optional<formats::LineReader> lines_;
  std::optional<formats::TableReader> table_;
  std::size_t column_ = 0;
  std::int64_t blank_rows_ = 0;
  std::string warning_;
  CorpusForm form_;
  bool starts_document_ = true;
  std::string title_;    // of an article whose first line is yet to come
  std::string wrapped_;  // the lines so far of a book's paragraph
};

}  // namespace levin::text
