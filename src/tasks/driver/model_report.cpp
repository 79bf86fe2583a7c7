#include "tasks/driver/model_report.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/number_text.hpp"
#include "tasks/driver/recorded_name.hpp"
#include "tasks/driver/report_parts.hpp"
#include "tasks/heads/sequence_examples.hpp"

namespace levin::tasks {
namespace {

using Sentences = std::vector<std::string>;

// Python's tables and a shell's pipes have only a number for a name.
bool is_nameless(const std::filesystem::path& file) {
  const std::string folder = file.parent_path().string();
  return file == "-" || folder == "/dev" || folder == "/dev/fd" || folder.starts_with("/proc/");
}

// Empty if the rows come from nothing that a reader would know by name.
std::string source_of(const FinetuneOptions& options) {
  if (!options.glue.name.empty()) return "GLUE's " + options.glue.name;
  return is_nameless(options.train) ? "" : recorded_name(options.train);
}

// A report is passed around, and the folders above a file tell of its user and its machine.
std::string without_folders(std::string text, const FinetuneOptions& options) {
  std::vector<std::pair<std::string, std::string>> names;
  std::vector<std::pair<std::filesystem::path, const char*>> files{
      {options.train, "The training table"},
      {options.validation, "The validation table"},
      {options.glue.folder, "GLUE"},
      {options.labels_file, "The file of labels"}};
  for (const std::filesystem::path& file : options.unlabelled)
    files.emplace_back(file, "The unlabelled texts");
  for (const auto& [file, role] : files) {
    std::string path = file.string();
    while (path.ends_with('/')) path.pop_back();
    if (path.find('/') != std::string::npos)
      names.emplace_back(path, is_nameless(file) ? role : recorded_name(file));
  }
  // One path may hold another.
  std::ranges::sort(names, std::greater(), [](const auto& entry) { return entry.first.size(); });
  for (const auto& [path, name] : names) {
    for (std::size_t at = 0; (at = text.find(path, at)) != std::string::npos; at += name.size())
      text.replace(at, path.size(), name);
  }
  return text;
}

std::string as_sentence(const std::string& message) {
  std::string text = without_option_names(message);
  return text.ends_with('.') ? text : text + '.';
}

ReportSection purpose_section(const ReportFacts& facts) {
  const Division& division = facts.task.division();
  const std::string source = source_of(facts.options);
  std::string text =
      fmt::format("{}\nIt was fine-tuned from {}", facts.task.purpose().text, facts.result.chosen.model);
  if (division.training_rows > 0) {
    text += " on " + counted(division.training_rows, "row") + (source.empty() ? "" : " of " + source);
  }
  return {.title = "What it is for", .text = text + '.'};
}

std::vector<ReportBar> score_bars(const ReportFacts& facts) {
  const FinetuneResult& result = facts.result;
  const std::optional<Estimate>& estimate = result.validation.value().estimate;
  if (!estimate) return {};
  const auto shown = estimate->metric == "accuracy" ? percent : figure;
  std::vector<ReportBar> bars{
      {facts.task.division().is_cross_validated ? "This model, before tuning" : "This model",
       {estimate->value, std::pair(estimate->low, estimate->high), shown(estimate->value)}}};
  const auto add = [&](const std::string& name, double value) {
    bars.push_back({name, {.value = value, .text = shown(value)}});
  };
  const Baseline baseline = result.baseline.value_or(Baseline());
  if (baseline.word_accuracy) add("A linear model on the words", *baseline.word_accuracy);
  if (!baseline.label.empty()) add("Always the commonest class", baseline.accuracy);
  if (const auto plain = baseline.metrics.find(estimate->metric); plain != baseline.metrics.end())
    add(baseline.method, plain->second);
  return bars;
}

ReportSection score_section(const ReportFacts& facts) {
  ReportSection section{.title = "How good it is", .text = facts.result.summary, .bars = score_bars(facts)};
  if (facts.task.division().is_cross_validated) {
    section.text +=
        "\nThe table is too small to set rows aside. So each row was judged by a simpler model, made "
        "without that row and before any tuning. The pictures and mistakes below are that model's too.";
  } else if (facts.result.validation.value().held_out) {
    section.text += "\nThe validation rows were kept out of training to measure this.";
    if (facts.result.refit) section.text += " The saved model then trained on these rows too.";
  }
  return section;
}

// Only a class with enough validation rows can be called weak.
Sentences advice_on_weak_classes(const Evaluation& validation) {
  constexpr std::int64_t kEnoughToTell = 5;
  constexpr double kClearGap = 0.15;
  constexpr std::size_t kMostNames = 3;
  if (!validation.estimate) return {};
  std::vector<ClassFigures> weak = validation.classes;
  std::erase_if(weak, [&](const ClassFigures& each) {
    return each.examples < kEnoughToTell || each.recall > validation.estimate->value - kClearGap;
  });
  if (weak.empty()) return {};
  std::ranges::stable_sort(weak, {}, &ClassFigures::recall);
  weak.resize(std::min(weak.size(), kMostNames));
  std::string list;
  for (const ClassFigures& each : weak) {
    list += fmt::format("{}\"{}\" (it finds {:.0f} of {})", list.empty() ? "" : ", ", shortened(each.name),
                        each.recall * static_cast<double>(each.examples), each.examples);
  }
  return {"Add rows for what the model often misses: " + list + '.'};
}

std::string advice_on_measuring(const Evaluation& validation) {
  constexpr double kWideInterval = 0.1;
  if (!validation.estimate)
    return "Label some texts that have no label yet, drawn at random, and score the model on them with levin "
           "evaluate.";
  if (validation.estimate->high - validation.estimate->low > kWideInterval)
    return "The score's interval is wide. To know it better, label more rows and score the model on them "
           "with levin evaluate.";
  return "The score holds for texts like these. Check it on those that the model will really get, with levin "
         "evaluate.";
}

ReportSection advice_section(const ReportFacts& facts) {
  const Evaluation& validation = facts.result.validation.value();
  Sentences items;
  for (const std::string& warning : validation.warnings) items.push_back("Warning: " + as_sentence(warning));
  if (facts.result.truncated > 0 && !facts.head.reads_windows) {
    items.push_back(
        fmt::format("Train with a greater length if the ends of texts matter. The limit of {} tokens cut {}.",
                    facts.head.sequence_length, counted(facts.result.truncated, "row")));
  }
  if (facts.audit && facts.audit->doubtful_labels > 0) {
    items.push_back(fmt::format(
        "Check the {} under \"{}\". Start at the top, correct those that are wrong, and train again.",
        counted(facts.audit->doubtful_labels, "doubtful label"), facts.audit->section.title));
  }
  std::ranges::copy(advice_on_weak_classes(validation), std::back_inserter(items));
  std::ranges::copy(facts.advice, std::back_inserter(items));
  items.push_back(advice_on_measuring(validation));
  return {.title = "What to do next", .items = std::move(items)};
}

std::string cut_rows(const ReportFacts& facts) {
  if (facts.result.truncated == 0) return "No text was cut for its length.";
  const std::string rows = counted(facts.result.truncated, "row");
  if (!facts.head.reads_windows)
    return fmt::format("In {}, the end of a text was not read, as the model is limited to {} tokens.", rows,
                       facts.head.sequence_length);
  return fmt::format(
      "In {}, training read only {} tokens, evenly spaced. The figures and all answers are from whole texts.",
      rows, kMostRowTokens);
}

ReportSection reading_section(const ReportFacts& facts) {
  ReportSection section{.title = "What was read, and what was not"};
  const Sentences& warnings = facts.result.validation.value().warnings;
  for (const std::string& note : facts.task.reading_notes()) {
    if (std::ranges::count(warnings, note) == 0)
      section.items.push_back(as_sentence(without_folders(note, facts.options)));
  }
  section.items.push_back(cut_rows(facts));
  return section;
}

}  // namespace

std::string without_option_names(std::string text) {
  for (std::size_t start = 0; (start = text.find(" (`", start)) != std::string::npos;) {
    const std::size_t end = text.find("`)", start);
    if (end == std::string::npos) break;
    text.erase(start, end + 2 - start);
  }
  return text;
}

ModelReport model_report(const ReportFacts& facts) {
  const std::string source = source_of(facts.options);
  std::vector sections{purpose_section(facts), score_section(facts), advice_section(facts)};
  std::ranges::copy_if(facts.sections, std::back_inserter(sections), &ReportSection::is_picture);
  sections.push_back(reading_section(facts));
  if (facts.audit) sections.push_back(facts.audit->section);
  std::ranges::remove_copy_if(facts.sections, std::back_inserter(sections), &ReportSection::is_picture);
  return {facts.task.purpose().kind + (source.empty() ? "" : " trained on " + source), std::move(sections)};
}

}  // namespace levin::tasks
