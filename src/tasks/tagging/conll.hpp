#pragma once

#include "tasks/tagging/word_tags.hpp"

namespace levin::tasks {

/// Whether the file has a word on each line, rather than a sentence.
bool is_conll(const std::filesystem::path& file, const Source& source);

/// Columns between tabs or spaces, and an empty line after each sentence. Comments and `-DOCSTART-` are
/// passed over.
void read_conll(const formats::StoredFile& file, const Source& source, TaggedRows& rows, Reading& reading);

}  // namespace levin::tasks
