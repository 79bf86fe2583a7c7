#pragma once

#include <string>

#include "levin/models/folder.hpp"

/// Which heads a saved model has, whatever its family.
namespace levin::models {

/// How transformers' classes for a text's class or value end. A folder may name another family's, as a
/// CamemBERT does RoBERTa's.
inline constexpr std::string_view kSequenceClassification = "ForSequenceClassification";
inline constexpr std::string_view kTokenClassification = "ForTokenClassification";
inline constexpr std::string_view kQuestionAnswering = "ForQuestionAnswering";

inline constexpr std::string_view kMultiLabelProblem = "multi_label_classification";

/// Whether a tensor's name is below a scope's path.
bool is_below(const std::string& name, const std::string& scope);

/// transformers' class for a model that gives one class or one value for a text.
std::string sequence_architecture(const Config& config);

bool has_sequence_head(const SavedModel& model);

/// That head's last layer: [outputs, width] and [outputs].
Array& classifier_weight(SavedModel& model);
Array& classifier_bias(SavedModel& model);

/// Takes the tensors below a scope out of the model, and gives them.
NamedArrays take_scope(SavedModel& model, const std::string& scope);

/// The model's `head`, with a name for each output of the linear layer in `scope`. Throws `InputError` if
/// that is missing, or has another number of outputs.
HeadInfo labelled_head(const SavedModel& model, const std::string& scope);

bool has_next_sentence_head(const SavedModel& model);
bool has_word_head(const SavedModel& model);

/// Throws `InputError` unless the model can predict masked words.
void expect_word_head(const SavedModel& model);

}  // namespace levin::models
