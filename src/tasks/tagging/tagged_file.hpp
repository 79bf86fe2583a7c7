#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "levin/tasks/tagging.hpp"
#include "tasks/tables/reading.hpp"
#include "tasks/tables/rows.hpp"

namespace levin::tasks {

struct TaggedRow {
  std::string text;
  Entities entities;  ///< In order, and none overlaps another.
  std::int64_t line = 0;

  /// Where the file has a tag for each word: those, of which the text is joined.
  std::vector<std::string> words;
};

inline Text input_of(const TaggedRow& row) { return {row.text}; }

/// From CoNLL columns, or from a table with a word, a list of words or a text with spans in each row. The
/// `labels` that it finds are the kinds of entity.
std::vector<TaggedRow> read_tagged(const Source& source, Reading& reading);

/// Whether it is plainly such a file. It may throw `InputError` where it is not.
bool is_tagged(const Source& sample);

/// The words of a file to answer: one in CoNLL, or a table that has words and no text. Else nothing.
std::optional<std::vector<TaggedRow>> read_sentences(const Source& source);

/// Opens a table of texts for the tagger with this `head`.
TextRows rows_to_tag(const std::filesystem::path& table, const TableFormat& format,
                     const models::HeadInfo& head, RowUse use = RowUse::unlabelled);

}  // namespace levin::tasks
