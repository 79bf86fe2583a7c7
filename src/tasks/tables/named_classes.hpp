#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "levin/tasks/tables.hpp"

/// Classes that a user gives by name.
namespace levin::tasks {

/// The runs of letters in a name, but for single Latin ones. They are all that can tell it from a code.
std::string words_in(std::string_view name);

/// A class's name as one would say it: "card_arrival" is "card arrival", and "CardArrival" is "Card Arrival".
/// It is empty for a name that has no word, such as "0" or "A7".
std::string spoken_name(std::string_view name);

/// What an encoder reads for a class: its spoken name, and then its description. Either may be empty.
std::string class_text(std::string_view name, std::string_view description);

/// Throws `InputError` for a name that is blank, too long or given twice, and for too many names.
void expect_class_names(const ClassNames& classes);

}  // namespace levin::tasks
