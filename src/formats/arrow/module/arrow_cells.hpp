#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <string>
#include <vector>

#include "formats/table_layout.hpp"

namespace levin::formats {

/// For each column of a Hugging Face data set, the names of its `ClassLabel` or of its lists of one.
std::vector<Cells> class_names_in(const arrow::Schema& schema);

/// A value as `Row` has it. Numbers become the `classes` that they stand for, if there are any, and dates
/// become texts. Bytes that are no text, such as an image's, are blank. Throws `InputError` for a bad value.
void read_cell(const arrow::Array& array, std::int64_t index, const Cells& classes, std::string& cell,
               std::string& json);

}  // namespace levin::formats
