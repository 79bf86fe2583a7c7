#include "tasks/driver/row_task.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/numbers.hpp"
#include "tasks/driver/recorded_name.hpp"
#include "tasks/driver/report_parts.hpp"
#include "tasks/inference/text_watch.hpp"
#include "tasks/tables/labels.hpp"

namespace levin::tasks {
namespace {

// The record keeps what the first call gave. Other columns that read the same are no other run, and those
// that do not are known by the data's fingerprint.
void resolve_names(RunSettings& settings, const char* key, std::vector<std::string>& names) {
  const std::string first = settings.decide(key, fmt::format("{}", fmt::join(names, "\n")));
  if (names.empty() && !first.empty()) names = formats::split_plainly(first, '\n');
}

void resolve_name(RunSettings& settings, const char* key, std::string& name) {
  const std::string first = settings.decide(key, name);
  if (name.empty()) name = first;
}

void add_fields(std::int64_t /*index*/, const Example& example, Checksum& sum) {
  for (const Example::Fields* fields : {&example.values, &example.tokens}) {
    for (const auto& [name, values] : *fields) sum.add(values.bytes());
  }
}

}  // namespace

MadeDataset::MadeDataset(std::int64_t size, std::function<EncodedText(std::int64_t)> make,
                         const Digest& digest)
    : size_(size), make_(std::move(make)) {
  look_over(digest ? digest : add_fields);
}

MadeDataset::MadeDataset(std::vector<EncodedText> examples)
    : size_(std::ssize(examples)),
      make_([all = std::move(examples)](std::int64_t index) { return all.at(index); }) {
  look_over(add_fields);
}

void MadeDataset::look_over(const Digest& digest) {
  Checksum sum;
  for (std::int64_t index = 0; index < size_; ++index) {
    const auto [example, truncated] = make_(index);
    digest(index, example, sum);
    truncated_ += truncated ? 1 : 0;
  }
  fingerprint_ = sum.value();
}

// 200 rows, within 5% to 20%; and of a large file 2%, from 300 to 5,000. A refit doubles the time, which only
// a small file is worth.
HoldOutRule HoldOutRule::for_rows(std::size_t rows) {
  const auto count = static_cast<double>(rows);
  return {.fraction = rows < 6000 ? std::clamp(200 / count, 0.05, 0.2)
                                  : std::clamp(0.02 * count, 300.0, 5000.0) / count,
          .refits = rows < 1000};
}

TableFormat FileTask::resolve_format(RunSettings& settings) const {
  TableFormat format = options_.format;
  if (!format.none_label.empty()) refuse("`none_label` is for the task classification (`task`)");
  resolve_names(settings, "text columns", format.text_columns);
  resolve_names(settings, "label columns", format.label_columns);
  resolve_name(settings, "label column", format.label_column);
  resolve_name(settings, "label separator", format.label_separator);
  format.label_order = resolve_label_order(settings);
  return format;
}

std::vector<std::string> FileTask::resolve_label_order(RunSettings& settings) const {
  std::vector<std::string> order = options_.format.label_order;
  resolve_names(settings, decision::kLabelOrder, order);
  return order;
}

Guessing FileTask::resolve_guess(RunSettings& settings) {
  return settings.decide(decision::kWholeFile, true) ? Guessing::whole_file : Guessing::first_rows;
}

std::vector<std::string> FileTask::reading_notes() const {
  std::vector<std::string> notes = reading_notes_;
  std::ranges::copy(coverage_warnings_, std::back_inserter(notes));
  return notes;
}

void FileTask::tell_of(const Reading& reading, const TrainingOptions& training) {
  // The task's purpose names the labels already.
  const std::string labels = ": " + quoted_list(reading.head.labels);
  std::ranges::copy_if(reading.notes, std::back_inserter(reading_notes_), [&](const std::string& note) {
    return reading.head.labels.empty() || !note.ends_with(labels);
  });
  std::ranges::copy(reading.warnings, std::back_inserter(reading_notes_));
  if (training.on_message) std::ranges::for_each(reading.notes, training.on_message);
  warn(training, reading.warnings);
  skipped_rows_ += reading.skipped_rows;
  // The training file comes first, and must have such rows if any file does.
  if (none_texts_.empty()) none_texts_ = reading.none_texts;
}

void FileTask::note_files(RunSettings& settings) const {
  resolve_format(settings);  // Each run of a search has a record of its own.
  resolve_guess(settings);
  settings.note("--train", recorded_name(options_.train));
  settings.note("--validation", recorded_name(options_.validation));
}

// Rows that the user set aside are never trained on.
HoldOutRule FileTask::resolve_rule(RunSettings& settings, const HoldOutRule& today) const {
  if (options_.train.empty()) return {};
  note_files(settings);
  if (!options_.validation.empty()) return {};
  const auto refits = options_.validation_fraction ? std::optional(false) : std::nullopt;
  return {.fraction = settings.resolve(options_, &FinetuneOptions::validation_fraction, today.fraction),
          .refits = settings.resolve(decision::kRefit, refits, today.refits)};
}

// A tagger's labels have a prefix, and answers and vectors have none at all.
bool FileTask::may_know_table(const StartingModel& start, const std::vector<std::string>& labels) {
  if (start.seen.is_whole()) return false;
  if (labels.empty()) return start.labels.empty();
  const Labels own(labels);
  return std::ranges::any_of(start.labels, [&](const std::string& label) {
    return own.find(label) || (label.starts_with("B-") && own.find(label.substr(2)));
  });
}

void FileTask::set_division(Division division, bool is_guess, const RunSettings& settings) {
  const std::string rows = fmt::format("{} row{}", division.seen, division.seen == 1 ? "" : "s");
  const char* advice = "For a figure, give rows that it has not seen (`validation`).";
  if (is_guess) {
    division.note = fmt::format(
        "There is no figure. The starting model was fine-tuned for the same task on rows that are not known, "
        "so it may have seen any of these. {}",
        advice);
  } else if (division.validation_rows == 0 && !division.is_cross_validated && division.note.empty()) {
    division.note =
        fmt::format("There is no figure, as the model has trained on {} and none is left to validate on. {}",
                    rows, advice);
  } else if (division.seen > 0) {
    division.note = fmt::format("The validation leaves out {} that the model has trained on.", rows);
  }
  if (!division.note.empty()) settings.say(division.note);
  std::vector<std::uint64_t> none_rows;
  std::ranges::transform(none_texts_, std::back_inserter(none_rows), row_hash);
  division.trained.add(SeenRows(std::move(none_rows)));
  division_ = std::move(division);
}

void FileTask::watch_coverage(std::size_t rows, const std::function<Text(std::size_t)>& text_of,
                              const Tokenizer& tokenizer) {
  constexpr std::size_t kEnoughRows = 5000;
  TextWatch watch(tokenizer, 0);
  for (std::size_t row = 0; row < rows; row += rows / kEnoughRows + 1) watch.add(text_of(row), false);
  coverage_warnings_ = watch.warnings();
  warn(options_.training, coverage_warnings_);
}

Assessment FileTask::conclude(Assessment assessment) const {
  std::ranges::copy(coverage_warnings_, std::back_inserter(assessment.validation.warnings));
  std::erase_if(assessment.sections,
                [](const ReportSection& section) { return section.rows.empty() && !section.is_picture(); });
  return assessment;
}

Assessment FileTask::conclude(Evaluation validation, Baseline baseline, const MainMetric& metric,
                              std::vector<ReportSection> sections) const {
  const double score = validation.estimate.value().value;
  const double plain = baseline.metrics.at(validation.estimate->metric);
  const std::string summary = fmt::format("{}\n{} gives {}.", estimate_summary(metric.title, validation),
                                          baseline.method, figure(plain));
  if (score <= plain && score < 1) {
    validation.warnings.push_back(
        fmt::format("the model is no better than its baseline, with {} against {}. {}", figure(score),
                    figure(plain), metric.advice));
  }
  return conclude({std::move(validation), std::move(baseline), summary, std::move(sections)});
}

std::int64_t epochs_for(std::int64_t rows, std::int64_t batch_size, std::int64_t least_steps,
                        std::int64_t usual, std::int64_t most) {
  return std::clamp(divide_up(least_steps, divide_up(rows, batch_size)), usual, most);
}

}  // namespace levin::tasks
