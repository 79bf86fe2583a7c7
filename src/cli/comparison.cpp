#include "cli/comparison.hpp"

#include <set>

#include "cli/corpus_flags.hpp"
#include "cli/reporting.hpp"
#include "cli/terminal.hpp"
#include "levin/tasks/comparison.hpp"

namespace levin::cli {
namespace {

using Paths = std::vector<std::filesystem::path>;

void add_figures(JsonValue& result, const tasks::Comparison& comparison) {
  JsonValue changed = JsonValue::array();
  for (const tasks::ChangedRow& row : comparison.changed) {
    JsonValue item = JsonValue::object({{"row", row.row},
                                        {"text", row.text},
                                        {"label", row.label},
                                        {"answer", row.answer},
                                        {"against", row.against},
                                        {"gain", JsonValue::score(row.gain)},
                                        {"line", row.line}});
    if (comparison.tables.size() > 1) item.add("file", comparison.tables[row.table]);
    changed.push(std::move(item));
  }
  result.add("examples", comparison.examples)
      .add("skipped", comparison.skipped)
      .add("seen", comparison.seen)
      .add("estimate", to_json(comparison.estimate))
      .add("against", to_json(comparison.against))
      .add("difference", to_json(comparison.difference))
      .add("better", comparison.better)
      .add("worse", comparison.worse)
      .add("changed", std::move(changed));
}

// A few of the rows whose gain has this sign. They are spread over all, as a table may be sorted by class.
void print_rows(const tasks::Comparison& comparison, double sign) {
  constexpr std::int64_t kShown = 10;
  const std::int64_t count = sign > 0 ? comparison.better : comparison.worse;
  if (count == 0) return;
  print_out("{} got {}{}:\n", counted(count, "row"), sign > 0 ? "better" : "worse",
            count > kShown ? fmt::format(". Here are {}, and --json has all", kShown) : "");
  std::int64_t place = 0;
  for (const tasks::ChangedRow& row : comparison.changed) {
    if (row.gain * sign <= 0 || place++ * kShown % count >= kShown) continue;
    print_out("  {}:{}: {:.100}\n    was {:.200}, is {:.200}; the label is {:.200}\n",
              comparison.tables[row.table].filename().string(), row.line, JsonValue(row.text).text(),
              row.against.text(), row.answer.text(), row.label.text());
  }
  print_out("\n");
}

void print_text(const tasks::Comparison& comparison, const std::string& model, const std::string& against) {
  print_rows(comparison, -1);
  print_rows(comparison, 1);
  const auto& [metric, value, low, high] = comparison.difference;
  print_out("On {}, of which {} got another answer, the {} is {:.3f} for {} and {:.3f} for {}.\n",
            counted(comparison.examples, "row"), comparison.changed.size(), metric, comparison.estimate.value,
            model, comparison.against.value, against);
  print_out("The difference is {:+.3f} (95% interval: {:+.3f} to {:+.3f}), so {}.\n", value, low, high,
            low > 0 || high < 0 ? fmt::format("{} is {}", model, low > 0 ? "better" : "worse")
                                : "these rows do not show which is better");
}

}  // namespace

void compare_models(const Flags& flags, const InferenceFlags& inference, const std::string& against,
                    const Paths& paths, const tasks::TableFormat& format) {
  if (against.empty()) throw InputError("--against: expected a model");
  const tasks::LoadedModel model = inference.load(models::ModelUse::evaluation);
  tasks::InferenceOptions options = inference.options();
  options.run_folder = against;
  const tasks::LoadedModel other(models::SavedModel::map(models::find_model(against, download_with_progress(),
                                                                            models::ModelUse::evaluation)),
                                 options);
  announce(model.own().info());
  const tasks::Comparison comparison = tasks::compare(model, other, paths, format, inference.call());
  warn_of_all(comparison.warnings);
  if (!flags.json()) return print_text(comparison, inference.model(), against);

  JsonValue result = to_json(Result{.info = model.own().info(),
                                    .metrics = {{comparison.estimate.metric, comparison.estimate.value}}});
  add_figures(result, comparison);
  std::set<std::string> value_labels;
  for (const tasks::LoadedModel* each : {&model, &other})
    value_labels.insert(each->saved().head.value_labels.begin(), each->saved().head.value_labels.end());
  print_json(result.add("value_labels", value_labels));
}

}  // namespace levin::cli
