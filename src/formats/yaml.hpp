#pragma once

#include <string>

#include "formats/line_reader.hpp"

namespace levin::formats {

/// A JSON value for each document. Scalars become strings, so that a class such as "no" stays as it was
/// typed. Throws `InputError`, with `name` and the line, for text that is not YAML or is past a limit.
std::string yaml_as_json(LineReader& lines, const std::string& name);

}  // namespace levin::formats
