#pragma once

#include <optional>

#include "tasks/tagging/word_tags.hpp"

/// A table with one word in each row.
namespace levin::tasks {

/// Whether a column's name is such as "Sentence #", "sent_id" or "document".
bool names_sentences(const std::string& column);

/// The column of the words, if the table has that form.
std::optional<std::size_t> word_column(const formats::TableReader& table, const Source& source,
                                       std::optional<std::size_t> tags);

/// A sentence ends where the number of the sentence or the document changes, which may be given only in its
/// first row; or where the words' own numbers start again; or else at an empty row. Without a column of
/// `tags`, all words are outside.
void read_word_table(formats::TableReader& table, const Source& source, std::size_t words,
                     std::optional<std::size_t> tags, TaggedRows& rows, Reading& reading);

}  // namespace levin::tasks
