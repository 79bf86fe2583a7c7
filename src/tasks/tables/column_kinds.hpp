#pragma once

#include <functional>
#include <span>
#include <string>

#include "formats/table.hpp"

/// What a column holds, as far as its name and the table's sample tell.
namespace levin::tasks {

/// Whether the column's cell passes `test` in over half of the rows.
bool is_mostly(std::span<const formats::Cells> rows, std::size_t column,
               const std::function<bool(const std::string&)>& test);

/// By its name.
bool is_id(const formats::TableReader& table, std::size_t column);

/// Such as ids, numbers, dates and addresses, which may be all that a table has left without its text.
bool holds_codes(const formats::TableReader& table, std::size_t column);

bool holds_numbers(const formats::TableReader& table, std::size_t column);

/// Whether most rows have three words there; or as much in a script that has no spaces.
bool holds_sentences(const formats::TableReader& table, std::size_t column);

/// Whether it has several values, and at least twice as many rows.
bool repeats(const formats::TableReader& table, std::size_t column);

/// Whether it is worth reading beside other columns: where it is filled, it mostly has three plain words, or
/// any word if it `has_text_name`. Dates, addresses, people and lists are none, and nor is a single value.
bool holds_prose(const formats::TableReader& table, std::size_t column, bool has_text_name);

/// Whether most of its filled cells differ, as texts do and classes do not.
bool varies(const formats::TableReader& table, std::size_t column);

/// Whether it only says again what the `labels` say, as "label_text" does beside "label". A model would
/// learn to read its answer there.
bool restates(const formats::TableReader& table, std::size_t column, std::span<const std::size_t> labels);

}  // namespace levin::tasks
