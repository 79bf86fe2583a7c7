#include "tasks/distillation/students.hpp"

#include <algorithm>
#include <charconv>

#include "core/checksum.hpp"
#include "core/fail.hpp"
#include "core/files.hpp"
#include "models/family.hpp"
#include "models/heads.hpp"
#include "models/mean_head.hpp"
#include "models/pruning.hpp"
#include "models/static.hpp"

namespace levin::tasks {
namespace {

constexpr const char* kStatic = "static";

StudentPlan of_layers(int layers, int inner_width, const models::Config& teacher) {
  return {fmt::format("{}-{}layer{}", layers, inner_width < teacher.inner_width ? "narrow-" : "",
                      layers == 1 ? "" : "s"),
          layers, inner_width};
}

// Each takes about two and a half times as long as the one before it.
std::vector<StudentPlan> ladder(const models::Config& teacher) {
  std::vector<StudentPlan> plans{{kStatic}};
  for (const auto& [fewer, narrower] : {std::pair{6, 4}, {3, 2}, {2, 1}}) {
    const int layers = teacher.layers / fewer;
    if (layers > 0) plans.push_back(of_layers(layers, std::max(teacher.inner_width / narrower, 1), teacher));
  }
  // Two that differ only in their width would have one name.
  const auto same = std::ranges::unique(plans, {}, &StudentPlan::name);
  plans.erase(same.begin(), same.end());
  return plans;
}

StudentPlan of_model(const DistillationTask& task, const DistillOptions& options) {
  models::SavedModel model = models::SavedModel::load(
      models::find_model(options.student, options.download, models::ModelUse::encoder));
  const bool has_token_targets = task.target_size(1) != task.target_size(2);
  if (has_token_targets && (model.tokenizer.fingerprint() != task.body().tokenizer.fingerprint() ||
                            model.config.max_positions < task.teacher().own().options().sequence_length))
    refuse(
        "a tagger's `student` learns token by token, so it must have the teacher's tokenizer, and as many "
        "positions");
  remove_mean_head(model);
  const models::TensorNames& names = family_of(model.config).names;
  model.weights = take_scope(model, names.encoder);
  model = {model.config, model.tokenizer, {}, model.weights, model.other_settings};
  return {.name = "from-" + to_hex(levin::fingerprint_of(model.weights)).substr(0, 8),
          .model = std::move(model)};
}

models::SavedModel static_model(const DistillationTask& task) {
  const models::SavedModel& teacher = task.body();
  const int width = task.static_width();
  // An embedder's rows are as wide as its vectors, and a table of bigrams would treble its size.
  const int bigrams = task.splits_pairs() ? 0 : models::kMostBigrams;
  const std::int32_t words = teacher.config.vocabulary_size;
  models::SavedModel model{models::static_config(words, width, bigrams, teacher.config.max_positions),
                           teacher.tokenizer};
  model.weights[models::kStaticWords] = Array(DType::f32, {words, width});
  if (bigrams > 0) model.weights[models::kStaticBigrams] = Array(DType::f32, {bigrams, width});
  return model;
}

}  // namespace

std::vector<StudentPlan> student_plans(const DistillationTask& task, const DistillOptions& options) {
  const models::Config& teacher = task.body().config;
  const std::string& name = options.student;
  if (is_static(teacher)) refuse("the model is static, and no student is faster than that");
  if (name.empty()) return ladder(teacher);
  if (name == kStatic) return {{kStatic}};
  int layers = 0;
  if (std::from_chars(name.data(), name.data() + name.size(), layers).ptr != name.data() + name.size())
    return {of_model(task, options)};
  if (layers < 1 || layers >= teacher.layers) {
    refuse("`student` must be \"static\", a model, or a number of layers below the teacher's {}, not {}",
           teacher.layers, name);
  }
  return {of_layers(layers, teacher.inner_width, teacher)};
}

Student starting_student(const StudentPlan& plan, const DistillationTask& task) {
  Student student{plan.model        ? *plan.model
                  : plan.layers > 0 ? models::pruned(task.body(), plan.layers, plan.inner_width)
                                    : static_model(task),
                  plan.layers > 0};
  student.model.tokenizer = student.model.tokenizer.with_special_tokens();
  return student;
}

}  // namespace levin::tasks
