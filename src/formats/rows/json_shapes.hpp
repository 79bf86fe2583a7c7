#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "formats/table_options.hpp"

/// The shapes in which tools keep a table in JSON or YAML. All texts here have been checked as JSON.
namespace levin::formats {

/// Takes a row as a JSON object. An empty text stands for an item that nobody has labelled.
using ObjectSink = std::function<void(std::string object)>;

/// The rows that an item of a list stands for. It may be a row itself, a text, a class with its examples,
/// SQuAD's article or paragraph, Label Studio's task, or spaCy's pair.
void rows_of_item(std::string_view item, const TableOptions& options, const ObjectSink& sink);

/// Nothing, unless the item is spaCy's pair of a text and its entities.
std::optional<std::string> row_of_pair(std::string_view item);

/// Whether an object, which is all of its file, holds a table and is not just one row. That is likelier if it
/// `may_be_line` of JSON Lines.
bool holds_table(std::string_view object, const TableOptions& options, bool may_be_line);

/// The rows of such an object: a list below some name, columns, rows by index, or examples by class. Throws
/// `InputError` if it has several tables and the options choose none.
void rows_of_table(std::string_view table, const TableOptions& options, const ObjectSink& sink);

}  // namespace levin::formats
