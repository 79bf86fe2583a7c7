#pragma once

#include <string>

#include "levin/models/folder.hpp"

/// Which heads a saved model has, whatever its family.
namespace levin::models {

/// How transformers' classes for a text's class or value end. A folder may name another family's, as a
/// CamemBERT does RoBERTa's.
inline constexpr std::string_view kSequenceClassification = "ForSequenceClassification";

/// Whether a tensor's name is below a scope's path.
bool is_below(const std::string& name, const std::string& scope);

/// transformers' class for a model that gives one class or one value for a text.
std::string sequence_architecture(const Config& config);

bool has_sequence_head(const SavedModel& model);

/// That head's last layer: [outputs, width] and [outputs].
Array& classifier_weight(SavedModel& model);
Array& classifier_bias(SavedModel& model);

bool has_next_sentence_head(const SavedModel& model);

/// Throws `InputError` unless the model can predict masked words.
void expect_word_head(const SavedModel& model);

}  // namespace levin::models
