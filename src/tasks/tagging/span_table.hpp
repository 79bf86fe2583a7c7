#pragma once

#include "tasks/tagging/word_tags.hpp"

namespace levin::tasks {

/// Reads a table with a text and a list of spans in each row. Their offsets are counted in the way under
/// which the spans fit whole words. Throws `InputError` if no way does, or if two do.
void read_span_table(formats::TableReader& table, const Source& source, std::size_t texts, std::size_t spans,
                     TaggedRows& rows, Reading& reading);

}  // namespace levin::tasks
