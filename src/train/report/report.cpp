#include "levin/report.hpp"

#include <algorithm>
#include <array>

#include "core/atomic_file.hpp"
#include "core/fail.hpp"
#include "core/number_text.hpp"
#include "formats/cells.hpp"
#include "train/files/records.hpp"
#include "train/report/report.hpp"

namespace levin::train {
namespace {

constexpr std::string_view kHead = R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; --training: #2f6fde; --validation: #dd6b12; --rule: #8884; --faint: #777f8a }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 1000px; margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1.6rem; margin-bottom: 0 }
h2 { font-size: 1.15rem; margin: 2rem 0 .5rem }
p { margin: .25rem 0 .75rem; color: var(--faint); white-space: pre-line }
section { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .25rem .75rem; border-bottom: 1px solid var(--rule); text-align: left; vertical-align: top }
tbody th { font-weight: 500 }
.long { overflow-wrap: anywhere; min-width: 8em; white-space: pre-line }
.shaded td, .shaded thead th + th { text-align: right }
.charts { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(380px, 100%), 1fr)); gap: 1rem 2rem }
figure { margin: 0 }
figcaption { font-weight: 600 }
figcaption span { font-weight: 400; font-size: .85rem; margin-left: .75rem }
svg text { font-size: 11px; fill: var(--faint) }
.grid { stroke: var(--rule) }
.training { color: var(--training) }
.validation { color: var(--validation) }
polyline { fill: none; stroke: currentColor; stroke-width: 1.5; stroke-linejoin: round }
circle { fill: currentColor }
</style>
)";

constexpr std::string_view kValidationPrefix = "val_";

// Figures of the training rather than of the model. Their charts come last.
constexpr std::array<std::string_view, 4> kDetails{"learning_rate", "gradient_norm", "tokens_per_second",
                                                   "examples_per_second"};

// Long text may break anywhere, so that one long word cannot push the other columns out of sight.
std::string draw_cell(std::string_view tag, const std::string& text, std::string_view style = "") {
  constexpr std::size_t kLongText = 20;
  return fmt::format("<{0}{1}{2}>{3}</{0}>", tag, text.size() > kLongText ? R"( class="long")" : "", style,
                     escape_html(text));
}

std::string draw_row(const std::vector<std::string>& cells, bool shaded) {
  if (cells.empty()) return "";
  const auto number = [&](std::size_t i) {
    return shaded ? std::max(formats::parse_number(cells[i]).value_or(0), 0.0) : 0;
  };
  double total = 0;
  for (std::size_t i = 1; i < cells.size(); ++i) total += number(i);
  std::string html = "<tr>" + draw_cell("th", cells.front());
  for (std::size_t i = 1; i < cells.size(); ++i) {
    const std::string style = number(i) > 0
                                  ? fmt::format(R"css( style="background: rgba(47, 111, 222, {:.2f})")css",
                                                0.05 + 0.6 * number(i) / total)
                                  : "";
    html += draw_cell("td", cells[i], style);
  }
  return html + "</tr>\n";
}

std::string draw_section(const ReportSection& section) {
  std::string html = fmt::format("<section><h2>{}</h2>\n", escape_html(section.title));
  if (!section.text.empty()) html += fmt::format("<p>{}</p>\n", escape_html(section.text));
  if (section.rows.empty()) return html + "</section>\n";
  html += section.shaded ? R"(<table class="shaded"><thead><tr>)" : "<table><thead><tr>";
  for (const std::string& cell : section.header) html += draw_cell("th", cell);
  html += "</tr></thead><tbody>\n";
  for (const auto& row : section.rows) html += draw_row(row, section.shaded);
  return html + "</tbody></table></section>\n";
}

// A metric has one figure in a report. The result's may be of another step than the last, or of a later
// stage.
std::string draw_figure(const std::string& name, const std::vector<Line>& lines, const MetricValues& result) {
  std::string legend;
  for (const Line& line : lines) {
    const auto final = result.find(line.is_validation ? std::string(kValidationPrefix) + name : name);
    legend +=
        fmt::format(R"(<span class="{0}">{0} {1}</span>)", line.is_validation ? "validation" : "training",
                    format_figure(final != result.end() ? final->second : line.curve.back().value));
  }
  return fmt::format("<figure><figcaption>{}{}</figcaption>{}</figure>\n", escape_html(name), legend,
                     draw_chart(name, lines));
}

// A chart for each metric, with its training and validation curves together.
std::string draw_curves(std::map<std::string, Curve> curves, const MetricValues& result) {
  curves.erase("epoch");
  if (curves.contains("tokens_per_second")) curves.erase("examples_per_second");
  std::map<std::pair<std::ptrdiff_t, std::string>, std::vector<Line>> charts;
  for (auto& [column, curve] : curves) {
    const bool is_validation = column.starts_with(kValidationPrefix);
    const std::string name = column.substr(is_validation ? kValidationPrefix.size() : 0);
    const auto* detail = std::ranges::find(kDetails, name);
    const std::ptrdiff_t rank = name == "loss"             ? -2
                                : detail == kDetails.end() ? -1
                                                           : detail - kDetails.begin();
    charts[{rank, name}].push_back({is_validation, std::move(curve)});
  }
  if (charts.empty()) return "";
  std::string html =
      R"(<h2>Curves</h2><p>By step. The captions give the result, or else the last value.</p><div class="charts">)";
  for (const auto& [key, lines] : charts) html += draw_figure(key.second, lines, result);
  return html + "</div>\n";
}

ReportSection result_section(const std::optional<Result>& result) {
  if (!result) return {.title = "Result", .text = "The run was still under way when this was written."};
  ReportSection section{
      .title = "Result",
      .rows = {{"status", std::string(to_string(result->status))}, {"step", format_count(result->step)}}};
  if (result->best)
    section.rows.push_back({"best validation", "at step " + format_count(result->best->step)});
  for (const auto& [name, value] : result->metrics) section.rows.push_back({name, format_figure(value)});
  for (const auto& [name, value] : {std::pair{"seconds a step", result->speed.step_seconds},
                                    std::pair{"examples a second", result->speed.examples_per_second},
                                    std::pair{"tokens a second", result->speed.tokens_per_second}}) {
    if (value > 0) section.rows.push_back({name, format_figure(value)});
  }
  return section;
}

ReportSection settings_section(std::string title, Settings settings, const Settings& more) {
  settings.insert(more.begin(), more.end());
  ReportSection section{.title = std::move(title)};
  for (const auto& [name, value] : settings) section.rows.push_back({name, setting_text(value)});
  return section;
}

// A report is passed around, and the folders above a path tell of its user and its machine.
void shorten_paths(Settings& settings) {
  for (auto& [name, value] : settings) {
    auto* text = std::get_if<std::string>(&value);
    if (text == nullptr || !(text->starts_with('/') || text->starts_with("../"))) continue;
    while (text->ends_with('/')) text->pop_back();
    *text = "…/" + std::filesystem::path(*text).filename().string();
  }
}

std::string draw_settings(RunDescription run) {
  shorten_paths(run.application.changeable);
  const ReportSection given = settings_section("Settings", run.application.fixed, run.application.changeable);
  run.fixed.insert({{"parameters", run.parameters}, {"precision", run.info.precision}});
  return (given.rows.empty() ? "" : draw_section(given)) +
         draw_section(settings_section("Trainer", run.fixed, run.changeable));
}

}  // namespace

std::string escape_html(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    switch (c) {
      case '&': escaped += "&amp;"; break;
      case '<': escaped += "&lt;"; break;
      case '>': escaped += "&gt;"; break;
      case '"': escaped += "&quot;"; break;
      case '\'': escaped += "&#39;"; break;
      default: escaped += c;
    }
  }
  return escaped;
}

}  // namespace levin::train

namespace levin {

void write_report(const std::filesystem::path& folder, const std::vector<ReportSection>& sections,
                  const std::vector<std::filesystem::path>& sources) {
  const auto file = train::read_run_file(folder);
  if (!file) refuse("cannot write a report in {}: it is not the folder of a run", folder.string());
  const train::RunDescription& run = file->description;

  std::string html =
      fmt::format("{0}<title>{1}</title>\n<h1>{1}</h1>\n<p>{2}</p>\n", train::kHead,
                  train::escape_html(run.application.title.empty() ? "Training run" : run.application.title),
                  train::escape_html(run.info.description));
  html += train::draw_section(train::result_section(file->result));
  html +=
      train::draw_curves(train::read_curves(folder), file->result ? file->result->metrics : MetricValues());
  for (const ReportSection& section : sections) html += train::draw_section(section);
  html += train::draw_settings(run);
  AtomicFile report(folder / train::kReportFile);
  report.limit_access(sources);
  report.write(html + "</html>\n");
  report.commit();
}

void write_page(const std::filesystem::path& file, const std::string& title,
                const std::vector<ReportSection>& sections,
                const std::vector<std::filesystem::path>& sources) {
  AtomicFile page(file);
  page.limit_access(sources);
  page.write(fmt::format("{0}<title>{1}</title>\n<h1>{1}</h1>\n", train::kHead, train::escape_html(title)));
  for (const ReportSection& section : sections) page.write(train::draw_section(section));
  page.write("</html>\n");
  page.commit();
}

void record_metrics(const std::filesystem::path& folder, const std::map<std::string, double>& metrics) {
  auto file = train::read_run_file(folder);
  if (!file || !file->result)
    refuse("cannot record metrics in {}: it holds no run with a result", folder.string());
  file->result->metrics = metrics;
  train::write_run_file(folder, *file);
}

}  // namespace levin
