#include "python/loaded_model.hpp"

#include "cli/command.hpp"
#include "cli/task_flags.hpp"

namespace levin::python {
namespace {

models::SavedModel open(const std::vector<std::string>& arguments, const hub::DownloadOptions& download,
                        tasks::InferenceOptions& options) {
  const cli::Command command{.name = "predict"};
  cli::Flags flags(command, arguments);
  cli::InferenceFlags inference(flags);
  inference.add_no_answer_flag();
  inference.parse();
  options = inference.silent_options();
  options.on_warning = download.on_warning;
  // The command's watchdog ends the process, which here is the user's own.
  if (!flags.given("--device-timeout")) options.run.accelerator.watchdog = {};
  return models::SavedModel::map(models::find_model(inference.model(), download, models::ModelUse::encoder));
}

}  // namespace

LoadedModel::LoadedModel(const std::vector<std::string>& flags, const hub::DownloadOptions& download)
    : saved_(open(flags, download, options_)), task_(tasks::Pipeline::task_of(saved_)) {
  if (task_.empty())
    task_ = !saved_.modules && tasks::MaskFiller::accepts(saved_) ? "fill-mask" : "embedding";
  for (const std::string& warning : info().warnings) options_.on_warning(warning);
}

const RunInfo& LoadedModel::info() {
  return task_ == "embedding" || task_ == "fill-mask" ? embedder().info() : pipeline().info();
}

const tasks::Pipeline& LoadedModel::pipeline() {
  const std::scoped_lock lock(mutex_);
  if (!pipeline_) pipeline_ = tasks::Pipeline::open(saved_, options_);
  return *pipeline_;
}

const tasks::Embedder& LoadedModel::embedder() {
  const std::scoped_lock lock(mutex_);
  return embedder_ ? *embedder_ : embedder_.emplace(saved_, tasks::EmbeddingOptions(), options_);
}

const tasks::Reranker& LoadedModel::reranker(const std::string& label) {
  const std::scoped_lock lock(mutex_);
  return rerankers_.try_emplace(label, saved_, tasks::RerankingOptions{label}, options_).first->second;
}

const tasks::MaskFiller& LoadedModel::filler() {
  const std::scoped_lock lock(mutex_);
  return filler_ ? *filler_ : filler_.emplace(saved_, options_.run);
}

}  // namespace levin::python
