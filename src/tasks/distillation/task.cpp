#include "tasks/distillation/task.hpp"

#include <algorithm>
#include <cmath>

#include "models/family.hpp"
#include "tasks/heads/estimate.hpp"
#include "tasks/heads/metrics.hpp"
#include "tasks/inference/scores.hpp"

namespace levin::tasks {

namespace {

// The teacher's probabilities count each difference against the student, so their loss is about the most that
// labels would show. The student has a view of its own, in which it gains, and that counts for a part. It
// counts for no more than the teacher's, or a student could pass by being sure of itself. docs/distilling.md
// has the measurements that the weight comes from.
Estimate estimated_loss(Estimate by_teacher, double gain_by_student) {
  constexpr double kStudentsWeight = 0.3;
  const double loss = std::max(by_teacher.value, 0.0);
  const double value = std::lerp(loss, -std::clamp(gain_by_student, 0.0, loss), kStudentsWeight);
  return {std::move(by_teacher.metric), value, 0, std::max(by_teacher.high, value)};
}

}  // namespace

Verdict verdict_of_hits(std::string metric, std::span<const RowVerdict> rows, bool by_labels) {
  std::vector<Hits> teacher;
  std::vector<Hits> student;
  Hits of_teacher;
  HitsOfBoth by_student;
  for (const RowVerdict& row : rows) {
    of_teacher += teacher.emplace_back(row.by_truth.teacher);
    student.push_back(row.by_truth.student);
    by_student.teacher += row.by_student.teacher;
    by_student.student += row.by_student.student;
  }
  const Estimate loss = f1_difference(std::move(metric), teacher, student);
  const auto agreeing = static_cast<double>(std::ranges::count_if(rows, &RowVerdict::agree));
  return {of_teacher.f1(),
          by_labels ? loss : estimated_loss(loss, by_student.student.f1() - by_student.teacher.f1()),
          agreeing / static_cast<double>(rows.size())};
}

Verdict verdict_of_ranks(std::span<const float> truths, std::span<const float> teacher,
                         std::span<const float> student) {
  if (truths.empty()) truths = teacher;
  Correlation correlation;
  for (std::size_t row = 0; row < truths.size(); ++row) correlation.add(truths[row], teacher[row]);
  return {correlation.compute().at("spearman"), spearman_difference(truths, teacher, student)};
}

Spread::Spread(std::span<const Array> targets, std::size_t first, std::size_t end) {
  constexpr double kLeast = 1e-12;  // For a teacher that gives all texts the same.
  const auto rows = static_cast<double>(targets.size());
  std::vector<double> sums(end - first);
  for (const Array& row : targets)
    std::ranges::transform(sums, row.values<float>().subspan(first), sums.begin(), std::plus());
  for (const double sum : sums) means.push_back(static_cast<float>(sum / rows));
  double squares = 0;
  for (const Array& row : targets) {
    const std::span values = row.values<float>().subspan(first);
    for (std::size_t i = 0; i < means.size(); ++i) squares += (values[i] - means[i]) * (values[i] - means[i]);
  }
  variance = std::max(squares / rows / static_cast<double>(means.size()), kLeast);
}

models::HeadInfo DistillationTask::head_for(const models::SavedModel& student, std::string_view kind) const {
  models::HeadInfo head = teacher_.own().head();
  head.architecture = std::string(family_of(student.config).class_prefix).append(kind);
  head.sequence_length = std::min(teacher_.own().options().sequence_length, student.config.max_positions);
  return head;
}

InferenceOptions DistillationTask::quiet_options() const {
  const InferenceOptions& own = teacher_.own().options();
  return {.run = own.run, .stop = own.stop};
}

std::span<const Text> first_of(std::span<const Text> rows, std::size_t bytes) {
  std::size_t count = 0;
  for (std::size_t sum = 0; count < rows.size() && sum < bytes; ++count)
    sum += rows[count].first.size() + (rows[count].second ? rows[count].second->size() : 0);
  return rows.first(count);
}

double log_loss(std::span<const float> logits, double scale, ScoreFunction function,
                std::span<const double> truth) {
  std::vector<float> scaled;
  for (const float logit : logits) scaled.push_back(logit * static_cast<float>(scale));
  const std::vector<double> scores = scores_of(scaled, function);
  double loss = 0;
  for (std::size_t id = 0; id < scores.size(); ++id) {
    loss -= truth[id] * log_of_score(scores[id]);
    if (function == ScoreFunction::sigmoid) loss -= (1 - truth[id]) * log_of_score(1 - scores[id]);
  }
  return loss;
}

double calibrating_scale(const std::function<double(double)>& loss_at) {
  constexpr int kSteps = 20;
  std::vector<double> scales;
  for (int step = -kSteps; step <= kSteps; ++step) scales.push_back(std::exp2(step / double{kSteps}));
  std::vector<double> losses;
  std::ranges::transform(scales, std::back_inserter(losses), loss_at);
  return scales[std::ranges::min_element(losses) - losses.begin()];
}

}  // namespace levin::tasks
