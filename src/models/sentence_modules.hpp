#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "levin/models/folder.hpp"

namespace levin::models {

inline constexpr const char* kModulesFile = "modules.json";
inline constexpr const char* kSentenceSettingsFile = "config_sentence_transformers.json";

/// How a sentence-transformers folder makes one vector of the encoder's states.
struct SentenceModules {
  enum class Pool : std::uint8_t { cls, max, mean, mean_sqrt_length, weighted_mean, last };
  enum class Similarity : std::uint8_t { cosine, dot, euclidean, manhattan };

  /// A dense layer, or with no weight a division by the vector's length.
  struct Stage {
    Array weight;  ///< [outputs, inputs]
    Array bias;    ///< [outputs], or empty
    double (*activation)(double) = nullptr;
    bool adds_input = false;
    Array input_weight;  ///< Projects the input for that, if it has another width.
    Tensor (*traced_activation)(const Tensor&) = nullptr;  ///< The same function, for a graph.
  };

  std::vector<Pool> pools{Pool::mean};  ///< Their results are joined.
  bool pools_prompt = true;
  std::vector<Stage> stages;
  bool normalizes = false;                     ///< After the stages.
  int kept_width = 0;                          ///< If above 0, only the first values are kept.
  Similarity similarity = Similarity::cosine;  ///< A distance counts as its negative.

  /// The folder is a CrossEncoder's, whose settings `cross_encoder_settings` gives.
  bool is_cross_encoder = false;
  std::string activation;  ///< The class that is applied to its scores, if it is stated here.

  int max_length = 0;  ///< 0 if it is not stated.
  bool lower_case = false;
  std::string prompt;
  std::map<std::string, std::string> prompts;  ///< By name.

  /// Why Levin cannot follow the modules, if it cannot. The encoder serves other jobs all the same.
  std::string refusal;

  /// The folder is in the hub's cache, which does not show whether the model has modules. Then there is a
  /// `refusal`, and nothing else is set.
  bool are_unknown = false;

  /// As they were read, by their paths in the folder.
  std::map<std::string, std::string> files;

  /// Null if the model has no modules. `fetch`, if given, is first called for each file that may be needed.
  static std::shared_ptr<const SentenceModules> load(
      const std::filesystem::path& folder, const std::function<void(const std::string&)>& fetch = {});

  /// The modules and files of an encoder whose vector is one pooling of its states, with a length of 1. It
  /// has the prompts of `earlier`.
  static std::shared_ptr<const SentenceModules> for_pooling(Pool pool, int width, int max_length,
                                                            const SentenceModules& earlier);

  /// Those of an encoder whose mean stands for the vectors of `teacher`, with its prompts, its similarity and
  /// its normalizing. A `projection` [outputs, width] that is not empty becomes a dense layer.
  static std::shared_ptr<const SentenceModules> for_student(int width, int max_length,
                                                            const SentenceModules& teacher,
                                                            const Array& projection = {});

  /// Such as "mean", or "cls+max".
  std::string pooling_name() const;

  void save(const std::filesystem::path& folder) const;
};

/// Whether a model is known to have modules. A check for null would also count those that `are_unknown`.
inline bool are_known(const std::shared_ptr<const SentenceModules>& modules) {
  return modules != nullptr && !modules->are_unknown;
}

/// How a model with a sequence-classification head is fed and read, as CrossEncoder does it.
struct CrossEncoderSettings {
  int max_length = 0;  ///< 0 if it is not stated. It is never above the model's positions.

  /// The default prompt. It is joined to the start of the first text, with nothing between them, before that
  /// text is tokenized and cut. The second text stays as it is.
  std::string prompt;
  bool lower_case = false;
  bool applies_sigmoid = true;  ///< To the output of a model that has only one.
};

/// Throws `InputError` for a setting that Levin cannot follow.
CrossEncoderSettings cross_encoder_settings(const SavedModel& model);

/// Whether the folder says so.
bool is_cross_encoder(const SavedModel& model);

/// Gives `to` the prompt and the activation that `from` has as a cross-encoder.
void copy_cross_encoder_settings(const SavedModel& from, SavedModel& to);

/// "query: " for an E5 model with no head, no prompts and no prefix in its tokenizer; else an empty string.
std::string undeclared_prompt(const SavedModel& model);

}  // namespace levin::models
