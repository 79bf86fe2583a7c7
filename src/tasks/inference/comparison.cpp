#include "levin/tasks/comparison.hpp"

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "tasks/heads/estimate.hpp"
#include "tasks/inference/grading.hpp"
#include "tasks/inference/jobs.hpp"
#include "tasks/inference/text_watch.hpp"
#include "tasks/tables/fields.hpp"
#include "tasks/tables/labels.hpp"

namespace levin::tasks {
namespace {

namespace fs = std::filesystem;

const JobKind& shared_job(const LoadedModel& model, const LoadedModel& against) {
  if (model.task() != against.task()) {
    refuse("`model` is for {} and `against` for {}; only models of one task can be compared", model.task(),
           against.task());
  }
  const auto kind =
      std::ranges::find_if(job_kinds(), [&](const JobKind& each) { return each.is_named(model.task()); });
  if (kind == job_kinds().end() || kind->grade == nullptr) {
    refuse(
        "`against` compares models for classes, amounts, several labels, entities or answers, and these are "
        "for {}",
        model.task());
  }
  return *kind;
}

void expect_no_pipe(const fs::path& table) {
  if (std::error_code absent; table == "-" || fs::is_other(table, absent))
    refuse("each model reads {} in turn, so it cannot be a pipe; save it as a file", table.string());
}

// A label that has since become a class is no longer the one for "none of these".
std::string shared_none_label(const models::HeadInfo& first, const models::HeadInfo& second) {
  for (const std::string& label : {first.none_label, second.none_label}) {
    if (!label.empty() && !Labels(first.labels).find(label) && !Labels(second.labels).find(label))
      return label;
  }
  return "";
}

/// One of the two models, with its grades on the rows that both have graded.
class Side {
 public:
  /// `name` is the model's option.
  Side(const LoadedModel& model, const LoadedModel& other, const char* name,
       std::vector<std::string>& warnings)
      : pipeline_(model.pipeline()),
        head_(pipeline_.model().head()),
        seen_(SeenRows::of_model_in(pipeline_.model().options().run_folder)) {
    head_.none_label = shared_none_label(model.saved().head, other.saved().head);
    // Only `finetune` saves a length. What other tools' models have trained on can never be known.
    if (!seen_.is_whole() && model.saved().head.sequence_length > 0) {
      warnings.push_back(fmt::format(
          "it is not known which rows {} has trained on, so some of them may be among these", name));
    }
    const std::vector<std::string>& others = other.pipeline().model().head().labels;
    if (head_.labels.size() == 1 && others.size() == 1) return;  // An amount's label only names its column.
    const Labels own(head_.labels);
    std::vector<std::string> lacking;
    std::ranges::copy_if(others, std::back_inserter(lacking),
                         [&](const std::string& label) { return !own.find(label); });
    if (lacking.empty()) return;
    if (lacking.size() == others.size())
      refuse("the models share no label: one has {}, and the other {}", quoted_list(head_.labels),
             quoted_list(others));
    warnings.push_back(fmt::format("the model of {} cannot give {}, so it gets any such row wrong", name,
                                   quoted_list(lacking)));
    head_.labels.insert(head_.labels.end(), lacking.begin(), lacking.end());
  }

  const SeenRows& seen() const { return seen_; }

  Grading grade(const JobKind& job, const fs::path& table, const TableFormat& format, const SeenRows& seen,
                const CallOptions& call) const {
    Grading grading{
        .source = {.path = table, .format = format, .trained = head_, .split = formats::DataSplit::test},
        .seen = seen,
        .call = call};
    job.grade(pipeline_, grading);
    return grading;
  }

  void keep(const Grade& grade) {
    if (grade.hits) return hits.push_back(*grade.hits);
    truths.push_back(static_cast<float>(grade.label.number()));
    values.push_back(static_cast<float>(grade.answer.number()));
  }

  Estimate estimate(const std::string& metric) const {
    if (hits.empty()) return spearman_estimate(truths, values);
    if (metric != "accuracy") return f1_estimate(metric, hits);
    Hits sum;
    for (const Hits& row : hits) sum += row;
    return accuracy_estimate(sum.recall(), std::ssize(hits));
  }

  std::vector<Hits> hits;
  std::vector<float> truths;
  std::vector<float> values;

 private:
  const Pipeline& pipeline_;
  models::HeadInfo head_;
  SeenRows seen_;
};

// A row with nothing to find is right if nothing is found.
double score_of(const Grade& grade) {
  if (!grade.hits) return -std::abs(grade.answer.number() - grade.label.number());
  return grade.hits->truths + grade.hits->predictions > 0 ? grade.hits->f1() : 1;
}

void note_change(std::size_t table, const GradedRow& row, const Grade& own, const Grade& other,
                 Comparison& result) {
  if (own.key == other.key) return;
  const double gain = score_of(own) - score_of(other);
  result.changed.push_back(
      {table, row.row, row.line, as_one_string(row.text), own.label, own.answer, other.answer, gain});
  result.better += gain > 0 ? 1 : 0;
  result.worse += gain < 0 ? 1 : 0;
}

void add_warnings(const Reading& reading, std::vector<std::string>& warnings) {
  for (const std::string& warning : reading.warnings) {
    if (std::ranges::count(warnings, warning) == 0) warnings.push_back(warning);
  }
}

}  // namespace

Comparison compare(const LoadedModel& model, const LoadedModel& against, std::span<const fs::path> paths,
                   const TableFormat& format, const CallOptions& call) {
  const JobKind& job = shared_job(model, against);
  if (call.abstain || call.threshold)
    refuse(
        "`against` compares the likeliest classes; for `abstain` or `threshold`, evaluate each model alone");
  if (!format.none_label.empty() && model.task() != "classification")
    refuse("`none_label` is for models that give one of several classes");
  Comparison result;
  result.tables =
      tables_to_score(paths, job.is_named("classification") && model.saved().head.labels.size() > 1,
                      model.pipeline().model().options());
  const std::vector<fs::path>& tables = result.tables;
  std::ranges::for_each(tables, expect_no_pipe);
  Side first(model, against, "`model`", result.warnings);
  Side second(against, model, "`against`", result.warnings);
  SeenRows seen = first.seen();
  seen.add(second.seen());

  // The models may read different columns, and each knows its own rows only by the columns that it reads.
  std::string metric;
  std::size_t none_rows = 0;
  for (std::size_t table = 0; table < tables.size(); ++table) {
    const Grading own = first.grade(job, tables[table], format, seen, call);
    const Grading other = second.grade(job, tables[table], format, seen, call);
    say(model.pipeline().model().options(), own.reading.notes);
    if (other.reading.notes != own.reading.notes)
      say(against.pipeline().model().options(), other.reading.notes);
    add_warnings(own.reading, result.warnings);
    add_warnings(other.reading, result.warnings);
    metric = own.metric;
    none_rows += own.reading.none_texts.size();
    result.skipped += own.reading.skipped_rows;
    for (const GradedRow& row : own.rows) {
      const auto twin = std::ranges::lower_bound(other.rows, row.row, {}, &GradedRow::row);
      if (twin == other.rows.end() || twin->row != row.row) {
        ++result.skipped;
      } else if (!row.grade || !twin->grade) {
        ++result.seen;
      } else {
        ++result.examples;
        first.keep(*row.grade);
        second.keep(*twin->grade);
        note_change(table, row, *row.grade, *twin->grade, result);
      }
    }
  }
  if (result.examples == 0)
    refuse("there is no row that neither model has trained on; compare them on rows that both have not seen");
  if (result.seen > 0) {
    result.warnings.push_back(
        fmt::format("the figures leave out {} row{} that one of the models has trained on", result.seen,
                    result.seen == 1 ? "" : "s"));
  }

  if (none_rows > 0) {
    result.warnings.push_back(
        fmt::format("the figures leave out {} row{} of no class", none_rows, none_rows == 1 ? "" : "s"));
  }

  result.estimate = first.estimate(metric);
  result.against = second.estimate(metric);
  result.difference = first.hits.empty() ? spearman_difference(first.truths, first.values, second.values)
                                         : f1_difference(metric, first.hits, second.hits);
  std::ranges::stable_sort(result.changed, {}, [](const ChangedRow& row) {
    return std::pair(row.gain >= 0, -std::abs(row.gain));
  });
  return result;
}

}  // namespace levin::tasks
