#include "levin/tasks/loaded_model.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "tasks/inference/entailment.hpp"
#include "tasks/inference/jobs.hpp"
#include "tasks/tables/labels.hpp"

namespace levin::tasks {
namespace {

// Any encoder can do this job.
constexpr const char* kEmbedding = "embedding";
constexpr const char* kZeroShot = "zero-shot";

const JobKind* own_job(const models::SavedModel& model) {
  for (const JobKind& kind : job_kinds()) {
    if (kind.claims != nullptr && kind.claims(model)) return &kind;
  }
  return nullptr;
}

// For a model that was not fine-tuned, the default task says what it lacks.
const JobKind& job_for(const models::SavedModel& model, const std::string& name) {
  if (name.empty()) return Pipeline::accepts(model) ? *own_job(model) : job_kinds().front();
  for (const JobKind& kind : job_kinds()) {
    if (kind.is_named(name)) return kind;
  }
  refuse("there is no such `job`; the jobs are {}", quoted_list(job_names()));
}

std::string task_of(const models::SavedModel& model) {
  const JobKind* kind = own_job(model);
  if (kind == nullptr) return kEmbedding;
  return kind->is_named(model.head.problem_type) ? model.head.problem_type : kind->names.front();
}

}  // namespace

bool JobKind::is_named(const std::string& name) const { return std::ranges::count(names, name) > 0; }

const std::vector<JobKind>& job_kinds() {
  static const std::vector<JobKind> all{
#define LEVIN_JOB(name) name##_job(),
#include "tasks/jobs.inc"
#undef LEVIN_JOB
  };
  return all;
}

std::vector<std::string> job_names() {
  std::vector<std::string> names;
  for (const JobKind& kind : job_kinds()) names.push_back(kind.names.front());
  return names;
}

bool Pipeline::accepts(const models::SavedModel& model) {
  const JobKind* kind = own_job(model);
  return kind != nullptr && !kind->is_named("fill-mask");
}

std::unique_ptr<Pipeline> Pipeline::open(const models::SavedModel& model, const InferenceOptions& options,
                                         const std::string& job) {
  return job_for(model, job).open(model, options);
}

LoadedModel::LoadedModel(models::SavedModel model, InferenceOptions options, EmbeddingOptions embedding)
    : saved_(std::move(model)),
      options_(std::move(options)),
      embedding_(std::move(embedding)),
      task_(task_of(saved_)) {}

const Pipeline& LoadedModel::pipeline(const std::string& job) const {
  const JobKind& kind = job_for(saved_, job);
  const std::scoped_lock lock(mutex_);
  std::unique_ptr<Pipeline>& pipeline = pipelines_[kind.names.front()];
  if (!pipeline) pipeline = kind.open(saved_, options_);
  return *pipeline;
}

const Pipeline& LoadedModel::pipeline_for(const CallOptions& call) const {
  const bool is_by_name = call.job.empty() ? !call.labels.empty() : call.job == kZeroShot;
  if (is_by_name) return pipeline(kZeroShot);
  if (!call.labels.empty()) refuse("`labels` is for the job {}, and `job` names another", kZeroShot);
  if (call.hypothesis_template || call.multi_label)
    refuse("`hypothesis_template` and `multi_label` need `labels`");
  return pipeline(call.job);
}

bool LoadedModel::takes_labels() const {
  return task_ == kEmbedding || task_ == "fill-mask" || entailment_ids(saved_).has_value();
}

const Embedder& LoadedModel::embedder() const {
  const std::scoped_lock lock(mutex_);
  return embedder_ ? *embedder_ : embedder_.emplace(saved_, embedding_, options_);
}

const Reranker& LoadedModel::reranker() const {
  return static_cast<const Reranker&>(pipeline("reranking").model());
}

const TextModel& LoadedModel::own() const {
  if (task_ == kEmbedding) return embedder();
  return pipeline(task_).model();
}

}  // namespace levin::tasks
