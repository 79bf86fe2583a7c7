#pragma once

#include <memory>
#include <string>

#include "formats/byte_source.hpp"

namespace levin::formats {

/// The encoding of `source`: the one that its byte-order mark states, else the one that is `named`, else
/// "UTF-8". "auto" names none. Nothing is guessed, so what may be UTF-16 of an unknown byte order is an
/// `InputError`.
std::string encoding_of(ByteSource& source, const std::string& named);

/// Turns any encoding that iconv knows into UTF-8. What is not valid in it becomes a byte that UTF-8 never
/// has, so that a reader of lines can say where it is. Throws `InputError` for an unknown name.
std::unique_ptr<ByteSource> decoded(std::unique_ptr<ByteSource> source, const std::string& encoding);

}  // namespace levin::formats
