#include "tasks/driver/row_task.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>

#include "core/checksum.hpp"
#include "core/fail.hpp"
#include "core/numbers.hpp"
#include "models/family.hpp"
#include "tasks/driver/default_recipe.hpp"
#include "tasks/driver/held_out.hpp"
#include "tasks/driver/report_parts.hpp"
#include "tasks/inference/text_watch.hpp"

namespace levin::tasks {
namespace {

// A refit doubles the time, which only so small a file is worth.
constexpr std::int64_t kFewRows = 1000;

// 200 rows, within 5% to 20%; and of a large file 2%, from 300 to 5,000.
double usual_fraction(std::size_t rows) {
  const auto count = static_cast<double>(rows);
  if (rows < 6000) return std::clamp(200 / count, 0.05, 0.2);
  return std::clamp(0.02 * count, 300.0, 5000.0) / count;
}

// The record keeps what the first call gave. Other columns that read the same are no other run, and those
// that do not are known by the data's fingerprint.
void resolve_names(RunSettings& settings, const std::string& key, std::vector<std::string>& names) {
  const std::string first =
      settings.resolve<std::string>(key, std::nullopt, fmt::format("{}", fmt::join(names, "\n")));
  if (names.empty() && !first.empty()) names = formats::split_plainly(first, '\n');
}

void resolve_name(RunSettings& settings, const std::string& key, std::string& name) {
  const std::string first = settings.resolve<std::string>(key, std::nullopt, name);
  if (name.empty()) name = first;
}

}  // namespace

MadeDataset::MadeDataset(std::int64_t size, std::function<EncodedText(std::int64_t)> make)
    : size_(size), make_(std::move(make)) {
  look_over();
}

MadeDataset::MadeDataset(std::vector<EncodedText> examples)
    : size_(std::ssize(examples)),
      make_([all = std::move(examples)](std::int64_t index) { return all.at(index); }) {
  look_over();
}

void MadeDataset::look_over() {
  Checksum sum;
  for (std::int64_t index = 0; index < size_; ++index) {
    const auto [example, truncated] = make_(index);
    for (const Example::Fields* fields : {&example.values, &example.tokens}) {
      for (const auto& [name, values] : *fields) sum.add(values.bytes());
    }
    truncated_ += truncated ? 1 : 0;
  }
  fingerprint_ = sum.value();
}

FileTask::FileTask(const FinetuneOptions& options) : options_(options) {
  if (options.regression.value_or(false)) refuse("`regression` contradicts the task that is named (`task`)");
  if (options.train.empty()) refuse("a GLUE task (`glue.name`) takes no other `task`");
}

Source FileTask::training_source(RunSettings& settings) const {
  Source source{options_.train, options_.format};
  resolve_names(settings, "text columns", source.format.text_columns);
  resolve_names(settings, "label columns", source.format.label_columns);
  resolve_name(settings, "label column", source.format.label_column);
  resolve_name(settings, "label separator", source.format.label_separator);
  return source;
}

void FileTask::tell_of(const Reading& reading, const RunSettings& settings) {
  for (const std::string& note : reading.notes) settings.say(note);
  warn(settings.options(), reading.warnings);
  skipped_rows_ += reading.skipped_rows;
}

std::vector<bool> FileTask::choose_held_out(RunSettings& settings, std::span<const std::string_view> texts,
                                            const Tokenizer& tokenizer) const {
  training_source(settings);  // Each run of a search has a record of its own.
  settings.note("--train", options_.train.string());
  settings.note("--validation", options_.validation.string());
  if (!options_.validation.empty()) return {};
  const double fraction =
      settings.resolve("--validation-fraction", options_.validation_fraction, usual_fraction(texts.size()));
  expect_validation_fraction(fraction);

  std::map<std::uint64_t, std::vector<std::size_t>> groups;
  for (std::size_t row = 0; row < texts.size(); ++row) {
    const std::vector<std::int32_t> ids = tokenizer.encode(texts[row]);
    groups[checksum(std::as_bytes(std::span(ids)))].push_back(row);
  }
  if (groups.size() < 2)
    refuse("the file has too few different texts to hold some out; add rows, or use `validation`");

  std::vector<std::int64_t> sizes;
  sizes.reserve(groups.size());
  for (const auto& [hash, rows] : groups) sizes.push_back(std::ssize(rows));
  const std::vector<bool> held_groups = groups_to_hold(sizes, fraction * static_cast<double>(texts.size()));
  std::vector<bool> is_held(texts.size());
  std::size_t group = 0;
  for (const auto& [hash, rows] : groups) {
    for (const std::size_t row : rows) is_held[row] = held_groups[group];
    ++group;
  }
  return is_held;
}

// Rows that the user set aside are never trained on.
bool FileTask::resolve_refit(RunSettings& settings, std::int64_t rows) const {
  if (!options_.validation.empty()) return false;
  const auto asked = options_.validation_fraction ? std::optional(false) : std::nullopt;
  return settings.resolve("refit on all rows", asked, rows < kFewRows);
}

void FileTask::watch_coverage(std::span<const std::string_view> texts, const Tokenizer& tokenizer) {
  constexpr std::size_t kEnoughRows = 2000;
  text::Coverage coverage(tokenizer);
  for (std::size_t i = 0; i < texts.size(); i += texts.size() / kEnoughRows + 1) coverage.add(texts[i]);
  coverage_warnings_ = coverage.warnings();
  warn(options_.training, coverage_warnings_);
}

Assessment FileTask::conclude(Evaluation validation, Baseline baseline, const Verdict& verdict,
                              std::vector<ReportSection> sections) const {
  const double score = validation.metrics.at(verdict.metric);
  const double plain = baseline.metrics.at(verdict.metric);
  const std::string summary =
      fmt::format("{} on {} validation row{}: {}. {} gives {}.", verdict.title, validation.examples,
                  validation.examples == 1 ? "" : "s", figure(score), baseline.method, figure(plain));
  std::ranges::copy(coverage_warnings_, std::back_inserter(validation.warnings));
  if (score <= plain && score < 1) {
    validation.warnings.push_back(
        fmt::format("the model is no better than its baseline, with {} against {}. {}", figure(score),
                    figure(plain), verdict.advice));
  }
  std::erase_if(sections, [](const ReportSection& section) { return section.rows.empty(); });
  return {std::move(validation), std::move(baseline), summary, std::move(sections)};
}

std::int64_t epochs_for(std::int64_t rows, std::int64_t batch_size, std::int64_t least_steps,
                        std::int64_t usual, std::int64_t most) {
  return std::clamp(divide_up(least_steps, divide_up(rows, batch_size)), usual, most);
}

void freeze_words(Parameters& parameters, const models::Config& config) {
  if (freezes_words(config)) parameters.freeze(family_of(config).names.word_embeddings);
}

}  // namespace levin::tasks
