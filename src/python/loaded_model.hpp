#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "levin/tasks/embedding.hpp"
#include "levin/tasks/fill_mask.hpp"
#include "levin/tasks/pipeline.hpp"
#include "levin/tasks/reranking.hpp"

namespace levin::python {

/// A model's folder, and the runs that have been opened on it. Threads may share one.
class LoadedModel {
 public:
  /// `flags` are those of `levin predict` that say which model to run, and how.
  LoadedModel(const std::vector<std::string>& flags, const hub::DownloadOptions& download);

  const std::string& task() const { return task_; }
  const std::vector<std::string>& labels() const { return saved_.head.labels; }

  /// That of the model's own job.
  const RunInfo& info();

  const tasks::Pipeline& pipeline();
  const tasks::Embedder& embedder();
  const tasks::Reranker& reranker(const std::string& label);
  const tasks::MaskFiller& filler();

 private:
  tasks::InferenceOptions options_;
  models::SavedModel saved_;
  std::string task_;

  std::mutex mutex_;
  std::unique_ptr<tasks::Pipeline> pipeline_;
  std::optional<tasks::Embedder> embedder_;
  std::map<std::string, tasks::Reranker> rerankers_;
  std::optional<tasks::MaskFiller> filler_;
};

}  // namespace levin::python
