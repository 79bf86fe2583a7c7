#pragma once

#include "tasks/tagging/word_tags.hpp"

namespace levin::tasks {

/// Whether the file is text with a word on each line, and no table with a column that is named for sentences.
bool is_conll(const std::filesystem::path& file, const Source& source);

/// Columns between tabs or spaces, and an empty line after each sentence. Comments and `-DOCSTART-` are
/// passed over. CoNLL-U gives its parts of speech.
void read_conll(const formats::StoredFile& file, const Source& source, TaggedRows& rows, Reading& reading);

/// The same for each file of a folder's split, as a treebank comes. False unless the source is such a folder.
bool read_conll_folder(const Source& source, TaggedRows& rows, Reading& reading);

}  // namespace levin::tasks
