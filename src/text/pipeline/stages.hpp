#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "formats/json.hpp"

namespace levin::text {

/// The stage `key` of a tokenizer.json, as a list: none for null, and the members of a "Sequence", which it
/// keeps under `members`.
std::vector<formats::JsonObject> stages_of(const formats::JsonObject& file, const std::string& key,
                                           const std::string& members);

/// Throws `InputError` for a setting that changes ids, and that Levin does not follow.
[[noreturn]] void refuse_setting(const formats::JsonObject& stage, std::string_view setting,
                                 std::string_view value);

}  // namespace levin::text
