#pragma once

#include <memory>

#include "tasks/inference/entailment.hpp"
#include "tasks/inference/table_pipeline.hpp"

namespace levin::tasks {

/// Chooses among the classes that a call gives by name. A text's answer does not depend on any other text.
class ZeroShotPipeline : public TablePipeline {
 public:
  /// A pair is read as one text, such as a subject and its body.
  std::size_t texts_in_a_row() const final { return 0; }

 protected:
  struct Scores {
    std::vector<double> by_label;
    bool truncated = false;
  };

  /// `phrase` in the place of the template's "{}".
  static std::string hypothesis(std::string sentence, const std::string& phrase);

 private:
  /// The call's labels have been checked, and there is no pair.
  virtual std::vector<Scores> scores(std::span<const Text> texts, const CallOptions& call) const = 0;

  std::vector<JobAnswer> compute(std::span<const Text> texts, const CallOptions& call) const final;
  bool can_abstain() const final { return true; }
  std::optional<AnswerLayout> answer_layout(const CallOptions& call) const final;
  void with_rows(const std::filesystem::path& table, const TableFormat& format,
                 const std::function<void(TextRows&)>& use) const final;
};

/// By how near a text's vector is to those of the names.
std::unique_ptr<Pipeline> open_by_vectors(const models::SavedModel& model, const InferenceOptions& options);

/// By whether a text entails a sentence with the name, as transformers' pipeline does.
std::unique_ptr<Pipeline> open_by_entailment(const models::SavedModel& model, const InferenceOptions& options,
                                             EntailmentIds ids);

}  // namespace levin::tasks
