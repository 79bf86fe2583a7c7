#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "formats/json.hpp"

/// Lists and objects inside a table's cells, whose members go by other names in each labelling tool.
namespace levin::tasks {

/// A list or an object, as JSON or as Python prints it. Nothing if the cell is neither.
std::optional<formats::Json> nested_value(std::string_view cell);

/// The first of these members that a value has, or else null.
const formats::Json& member(const formats::Json& value, std::initializer_list<const char*> names);

/// None unless it is a list.
std::span<const formats::Json> items_of(const formats::Json& value);

/// A whole number that fits an offset, be it 7, 7.0 or "7".
std::optional<std::int32_t> as_offset(const formats::Json& value);

}  // namespace levin::tasks
