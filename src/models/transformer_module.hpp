#pragma once

#include "formats/json.hpp"
#include "models/sentence_modules.hpp"

namespace levin::models {

/// Sets the length and the casing from the settings of sentence-transformers' Transformer module, which are
/// in sentence_bert_config.json. Then throws `InputError` for any other setting that may change a result.
void read_transformer_module(const formats::JsonObject& file, SentenceModules& modules);

}  // namespace levin::models
