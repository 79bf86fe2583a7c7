#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "levin/hub.hpp"
#include "levin/models/config.hpp"
#include "levin/parameters.hpp"
#include "levin/tokenizer.hpp"

namespace levin::models {
struct SentenceModules;
}

#pragma GCC visibility push(default)

namespace levin::models {

/// What a model folder says of the layers on top of its encoder.
struct HeadInfo {
  std::string architecture = "BertForPreTraining";  ///< The class that transformers opens it with.
  std::vector<std::string> labels;                  ///< A classifier's names, by id.
  std::string problem_type;  ///< As transformers spells it, such as "regression"; or empty.

  /// How the model was fed, as defaults for its use. They are kept under "levin" in `config.json`.
  std::vector<std::string> text_columns;
  std::string label_column;
  int sequence_length = 0;  ///< 0 if it is not known.
  std::string label_separator;

  /// How its outputs become answers. These are kept there too.
  std::vector<double>
      thresholds;  ///< The least score at which each of several labels is given; or none, for 0.5.
  bool allows_no_answer = false;  ///< It has learnt that a question may have none.
  int answer_length = 0;          ///< The most tokens in an answer, or 0 for the usual 15.

  /// Those of `labels` that the training table had as JSON's numbers or booleans, and not as strings.
  std::vector<std::string> value_labels;

  /// A text of more than `sequence_length` tokens gets the mean of its windows' logits, and is not cut.
  bool reads_windows = false;

  std::string none_label;  ///< The label of the training table's rows that belonged to no class, if any.
};

/// The contents of a Hugging Face model folder.
struct SavedModel {
  Config config;
  Tokenizer tokenizer;
  HeadInfo head;

  /// In `f32`, under the names that today's transformers gives such a model with a head: a BERT encoder's
  /// start with "bert.", and a layer norm has a "weight" and a "bias". Tied tensors appear once.
  NamedArrays weights;

  /// The fields of `config.json` as a JSON object, or nothing. Those that Levin does not use survive a save.
  std::string other_settings;

  /// Those of a sentence-transformers folder, which `tasks::Embedder` follows; or null.
  std::shared_ptr<const SentenceModules> modules;

  int max_length = 0;  ///< The `model_max_length` of the folder's tokenizer, or 0 if it states none.
  bool is_e5 = false;  ///< Its name or its model card shows that it is of the E5 family.

  std::string revision;  ///< The hub's commit, if the folder is in the Hugging Face cache; else empty.
  std::filesystem::path origin;  ///< The folder that it was read from, if any.

  /// What a classifier needs to tell that a text fits none of its classes: `in_scope.safetensors`, or
  /// nothing.
  NamedArrays in_scope;

  /// A LoRA adapter beside the weights is merged. Throws `InputError` for a damaged folder, for another
  /// architecture, and for weights that are quantized or exist only as a pickle.
  static SavedModel load(const std::filesystem::path& folder);

  /// The same without copying the weights, which are read from their file when they are needed. That file may
  /// be removed or replaced meanwhile. If it is overwritten in place, a run that reads it throws `Error`.
  static SavedModel map(const std::filesystem::path& folder);

  /// Sets the parameters of a model that was built from `config`, and says what did not match. A head may be
  /// newly made. An encoder with a tensor missing, with one of another shape, or in another scope than
  /// `encoder_scope`, is an `InputError`.
  LoadReport load_into(Parameters& parameters) const;

  /// Writes a folder that transformers opens as it is. A model that is there is replaced whole or not at all,
  /// and none of its `model_files` stay. Other files in the folder do.
  void save(const std::filesystem::path& folder) const;
};

/// Lines for the user that list the tensors in a report. There are none if all matched.
std::vector<std::string> describe(const LoadReport& report);

/// The shape of the model in a folder, without reading its weights.
Config load_config(const std::filesystem::path& folder);

/// The tokenizer in a model folder. Throws `InputError` for a setting that changes ids and that Levin lacks.
Tokenizer load_tokenizer(const std::filesystem::path& folder);

/// What a model is wanted for. One whose small files show that it cannot serve is refused before its weights
/// are fetched. For `tokenizer` they never are, and for `any` only the family counts.
enum class ModelUse : std::uint8_t { any, encoder, tokenizer, embedding, fill_mask, prediction, evaluation };

/// The folder of a model in the Hugging Face cache, after downloading what is missing there. The name may
/// end in "@REVISION", which is a commit, a tag or a branch. A cached model also serves when the hub cannot
/// be reached. It honours `HF_HOME`, `HF_HUB_CACHE`, `HF_ENDPOINT`, `HF_TOKEN`, `HF_HUB_OFFLINE`, and the
/// usual proxy and certificate variables.
///
/// Throws `InputError` for an unknown name, another architecture, or weights that are not in safetensors.
std::filesystem::path download_model(const std::string& name, const hub::DownloadOptions& options = {},
                                     ModelUse use = ModelUse::any);

/// The model folder that `model` names: itself, the one in a run's folder, or else a download from the
/// Hugging Face hub. A mistyped folder is reported as one, and an unfinished model to `download.on_warning`.
std::filesystem::path find_model(const std::string& model, const hub::DownloadOptions& download = {},
                                 ModelUse use = ModelUse::any);

}  // namespace levin::models

#pragma GCC visibility pop
