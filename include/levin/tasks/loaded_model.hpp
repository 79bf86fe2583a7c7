#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "levin/tasks/embedding.hpp"
#include "levin/tasks/pipeline.hpp"
#include "levin/tasks/reranking.hpp"

#pragma GCC visibility push(default)

namespace levin::tasks {

/// Such as "classification" and "fill-mask".
std::vector<std::string> job_names();

/// A model, and all that it can do. The command, the server and Python each answer through one. A job is set
/// up when it is first asked for, and throws `InputError` then if the model cannot do it. Threads may share
/// one.
class LoadedModel {
 public:
  explicit LoadedModel(models::SavedModel model, InferenceOptions options = {},
                       EmbeddingOptions embedding = {});

  const models::SavedModel& saved() const { return saved_; }

  /// What it was made for: a task as `FinetuneOptions::task` names it, or "fill-mask" for a pretrained model.
  const std::string& task() const { return task_; }

  /// Without a name, the job is the one that it was fine-tuned for.
  const Pipeline& pipeline(const std::string& job = {}) const;

  /// That of the call's `job`. A call with `labels` is for "zero-shot".
  const Pipeline& pipeline_for(const CallOptions& call) const;

  /// Whether it can choose among `CallOptions::labels`, as an encoder without a head and an NLI model can.
  bool takes_labels() const;

  /// Vectors stay typed, for speed, and a ranking is no answer to one text.
  const Embedder& embedder() const;
  const Reranker& reranker() const;

  /// The model at its own job, which says where it runs and how much it reads.
  const TextModel& own() const;

 private:
  models::SavedModel saved_;
  InferenceOptions options_;
  EmbeddingOptions embedding_;
  std::string task_;

  mutable std::mutex mutex_;
  mutable std::map<std::string, std::unique_ptr<Pipeline>> pipelines_;
  mutable std::optional<Embedder> embedder_;
};

}  // namespace levin::tasks

#pragma GCC visibility pop
