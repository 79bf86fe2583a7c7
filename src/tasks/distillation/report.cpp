#include "tasks/distillation/report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/number_text.hpp"
#include "tasks/driver/report_parts.hpp"

namespace levin::tasks {
namespace {

std::string points(double difference) {
  return fmt::format("{:.1f}", std::round(1000 * difference) / 10 + 0.0);
}

// Without labels, the ends of a count's loss are the least and the most that labels are likely to show.
std::string loss_text(const Estimate& loss, bool by_labels) {
  if (!by_labels && loss.metric != "spearman")
    return fmt::format("about {} points (likely {} at most)", points(loss.value), points(loss.high));
  return fmt::format("{} points (95% interval: {} to {})", points(loss.value), points(loss.low),
                     points(loss.high));
}

std::string ratio_text(double ratio) {
  return ratio < 10 ? fmt::format("{:.1f}", ratio) : format_count(std::llround(ratio));
}

std::string megabytes(std::int64_t bytes) { return ratio_text(static_cast<double>(bytes) / 1e6) + " MB"; }

std::string metric_name(const Distillation& result) {
  const std::string& metric = result.models.back().loss.metric;
  if (metric == "spearman")
    return result.by_labels ? "Spearman's correlation" : "Spearman's correlation with the teacher";
  const std::string name = metric == "f1" ? "F1" : metric == "micro_f1" ? "micro F1" : metric;
  return result.by_labels ? name : "estimated " + name;
}

std::string choice_sentence(const Distillation& result, const DistillOptions& options) {
  const MeasuredModel& teacher = result.models.back();
  const MeasuredModel& chosen = *std::ranges::find(result.models, result.chosen, &MeasuredModel::name);
  if (&chosen == &teacher) {
    const MeasuredModel& best =
        *std::ranges::max_element(result.models.begin(), result.models.end() - 1, {}, &MeasuredModel::score);
    return fmt::format(
        "No student stays within {} points, so the model is the teacher itself. The nearest is {}, which "
        "loses {}. "
        "More texts help most, and a larger `max_loss` takes a student without training again.",
        points(options.max_loss), best.name, loss_text(best.loss, result.by_labels));
  }
  return fmt::format(
      "The student {} is {} times as fast as the teacher, and takes {} where that takes {}. It loses {}.",
      chosen.name, ratio_text(chosen.texts_per_second / teacher.texts_per_second), megabytes(chosen.bytes),
      megabytes(teacher.bytes), loss_text(chosen.loss, result.by_labels));
}

std::string method_sentence(const Distillation& result) {
  const std::string rows = counted(result.held_out_rows, result.by_labels ? "labelled row" : "row");
  std::string sentence =
      fmt::format("The score is {}, on {} that {}.", metric_name(result), rows,
                  result.is_unseen ? "neither has trained on" : "only the teacher has trained on");
  if (result.by_labels) return sentence;
  return sentence +
         " It comes from the models' own answers; `levin evaluate` compares them on a labelled table.";
}

}  // namespace

std::string verdict_line(const MeasuredModel& student, const MeasuredModel& teacher, bool by_labels) {
  return fmt::format("{} loses {}, at {} times the teacher's speed", student.name,
                     loss_text(student.loss, by_labels),
                     ratio_text(student.texts_per_second / teacher.texts_per_second));
}

std::string summary_of(const Distillation& result, const DistillOptions& options) {
  return choice_sentence(result, options) + '\n' + method_sentence(result);
}

std::vector<ReportSection> report_sections(const Distillation& result, const DistillOptions& options) {
  const MeasuredModel& teacher = result.models.back();
  ReportSection table{
      .title = "Models",
      .text =
          "A loss is the teacher's score less the student's, in hundredths. Speeds are of this "
          "machine, without reading or writing a file.",
      .header = {"model", metric_name(result), "loss", "texts a second", "size"}};
  if (teacher.agreement) table.header.emplace_back("same answer as the teacher");
  ReportSection trade{.title = "Quality against speed",
                      .text = "The dashed line is the least score that was asked for.",
                      .plot = {.x_title = "texts a second",
                               .y_title = metric_name(result),
                               .least_y = teacher.score - options.max_loss}};
  for (const MeasuredModel& model : result.models) {
    const bool is_teacher = &model == &teacher;
    const std::string name = model.name + (model.name == result.chosen ? " (chosen)" : "");
    const std::string speed = format_count(std::llround(model.texts_per_second));
    table.rows.push_back({name, figure(model.score),
                          is_teacher ? "" : loss_text(model.loss, result.by_labels), speed,
                          megabytes(model.bytes)});
    if (model.agreement) table.rows.back().push_back(percent(*model.agreement));
    ReportValue score{.value = model.score,
                      .text = fmt::format("{}: {}, at {} texts a second", name, figure(model.score), speed)};
    if (!is_teacher) score.interval = {teacher.score - model.loss.high, teacher.score - model.loss.low};
    trade.plot.points.push_back({model.texts_per_second, score, name});
  }
  return {{.title = "Result", .text = result.summary}, table, trade};
}

}  // namespace levin::tasks
