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
:root { color-scheme: light dark; --training: #2f6fde; --validation: #dd6b12; --rule: #8884; --faint: #5d6570 }
@media (prefers-color-scheme: dark) { :root { --training: #6c9ff5; --validation: #f0934a; --faint: #a0a8b3 } }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 1000px; margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1.6rem; line-height: 1.25; margin-bottom: 0 }
h2 { font-size: 1.15rem; margin: 2rem 0 .5rem }
h1, p, li, .bars { overflow-wrap: anywhere }
p { margin: .25rem 0 .75rem; white-space: pre-line }
.note { color: var(--faint) }
ul { margin: .25rem 0; padding-left: 1.25rem }
li { margin: .3rem 0 }
summary { cursor: pointer; color: var(--training); margin-top: .5rem }
@media screen { section:has(> details:not([open])) tbody tr:nth-child(n+9) { display: none } }
.bars { display: grid; grid-template-columns: fit-content(40%) 1fr max-content; gap: .6rem 1rem; align-items: center;
  margin: .75rem 0 1rem; padding: 1rem 1.25rem; border: 1px solid var(--rule); border-radius: 8px }
.bars > :nth-child(3n) { text-align: right; font-variant-numeric: tabular-nums }
.bars > :nth-child(-n+3) { font-weight: 600 }
.bars > :nth-child(3) { font-size: 1.6rem; line-height: 1 }
.track { position: relative; height: 16px; background: #8882 }
.bar { height: 100%; background: #8889 }
.bars > :nth-child(2) .bar { background: var(--training) }
.interval { position: absolute; top: 3px; height: 10px; box-sizing: border-box; border: solid; border-width: 0 2px;
  background: linear-gradient(currentColor 0 0) center / 100% 2px no-repeat }
.track, td { print-color-adjust: exact }
.pictures { display: flex; flex-wrap: wrap; gap: 0 2.5rem }
.pictures section { flex: 1 1 420px; max-width: 100%; overflow: visible }
.pictures table { display: block; overflow-x: auto }
.plot { display: block; max-width: 480px }
.plot text { font-size: 12px }
.diagonal { stroke: var(--faint); stroke-dasharray: 4 4 }
.points { color: var(--training) }
.points path { stroke: currentColor; stroke-width: 1.5 }
.many { fill-opacity: .4 }
section { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .25rem .75rem; border-bottom: 1px solid var(--rule); text-align: left; vertical-align: top }
tbody th { font-weight: 500 }
.long { overflow-wrap: anywhere; min-width: 8em; white-space: pre-line }
.shaded td, .shaded thead th + th { text-align: center; padding: .25rem .5rem; min-width: 1em }
.shaded td { border: 1px solid var(--rule) }
.shaded th { border: 0; padding-left: 0 }
.shaded tbody > tr > * { vertical-align: middle }
.shaded:not(:has(td:nth-child(6))) td { padding: 1.25rem 1.5rem }
.shaded tbody .long { min-width: min(21em, 25vw) }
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
@media (max-width: 600px) {
  table, .bars { font-size: 12px }
  .bars { padding: .75rem; column-gap: .5rem }
  .shaded td, .shaded thead th + th { padding: .1rem }
}
</style>
)";

constexpr std::string_view kValidationPrefix = "val_";

// Figures of the training rather than of the model. Their charts come last.
constexpr std::array<std::string_view, 4> kDetails{"learning_rate", "gradient_norm", "tokens_per_second",
                                                   "examples_per_second"};

// Long text may break anywhere, so that one long word cannot push the other columns out of sight. A class's
// name breaks best after an underscore.
std::string draw_cell(std::string_view tag, const std::string& text, std::string_view style = "") {
  constexpr std::size_t kLongText = 20;
  const bool is_long = text.size() > kLongText;
  std::string html;
  for (const char c : escape_html(text)) {
    html += c;
    if (is_long && c == '_') html += "<wbr>";
  }
  return fmt::format("<{0}{1}{2}>{3}</{0}>", tag, is_long ? R"( class="long")" : "", style, html);
}

std::string draw_row(const ReportSection& section, std::size_t row) {
  const std::vector<std::string>& cells = section.rows[row];
  if (cells.empty()) return "";
  const auto number = [&](std::size_t i) {
    return section.shaded ? std::max(formats::parse_number(cells[i]).value_or(0), 0.0) : 0;
  };
  double total = 0;
  for (std::size_t i = 1; i < cells.size(); ++i) total += number(i);
  std::string html = "<tr>" + draw_cell("th", cells.front());
  for (std::size_t i = 1; i < cells.size(); ++i) {
    const bool is_diagonal = i == row + 1;
    // A rare mistake must still be seen.
    const double faintest = is_diagonal ? 0.05 : 0.15;
    const std::string style = number(i) > 0 ? fmt::format(R"css( style="background: rgba({}, {:.2f})")css",
                                                          is_diagonal ? "47, 111, 222" : "230, 110, 20",
                                                          faintest + 0.6 * number(i) / total)
                                            : "";
    html += draw_cell("td", cells[i], style);
  }
  return html + "</tr>\n";
}

std::string draw_table(const ReportSection& section) {
  if (section.rows.empty()) return "";
  std::string html = section.shaded ? R"(<table class="shaded"><thead><tr>)" : "<table><thead><tr>";
  for (const std::string& cell : section.header) html += draw_cell("th", cell);
  html += "</tr></thead><tbody>\n";
  for (std::size_t row = 0; row < section.rows.size(); ++row) html += draw_row(section, row);
  return html + "</tbody></table>";
}

std::string draw_bars(const std::vector<ReportBar>& bars) {
  if (bars.empty()) return "";
  const auto percent = [](double share) { return share > 0 ? 100 * std::min(share, 1.0) : 0; };
  std::string html = R"(<div class="bars">)";
  for (const auto& [name, length] : bars) {
    html += fmt::format(R"(<span>{}</span><div class="track"><div class="bar" style="width: {:.1f}%"></div>)",
                        escape_html(name), percent(length.value));
    if (length.interval) {
      html += fmt::format(R"(<div class="interval" style="left: {:.1f}%; right: {:.1f}%"></div>)",
                          percent(length.interval->first), 100 - percent(length.interval->second));
    }
    html += fmt::format("</div><span>{}</span>\n", escape_html(length.text));
  }
  return html + "</div>\n";
}

std::string draw_list(const std::vector<std::string>& items) {
  std::string html;
  for (const std::string& item : items) html += fmt::format("<li>{}</li>\n", escape_html(item));
  return html.empty() ? "" : "<ul>" + html + "</ul>\n";
}

enum class LongTables : std::uint8_t { whole, folded };

// The style sheet hides a table's later rows while the `details` after it is closed.
std::string draw_section(const ReportSection& section, LongTables tables = LongTables::whole) {
  constexpr std::size_t kLongTable = 12;
  std::string html =
      fmt::format("<section><h2>{}</h2>\n", escape_html(section.title)) + draw_bars(section.bars);
  const bool is_caption = !section.rows.empty() || section.is_picture();
  if (!section.text.empty())
    html += fmt::format("<p{}>{}</p>\n", is_caption ? R"( class="note")" : "", escape_html(section.text));
  html += draw_list(section.items) + draw_plot(section.plot) + draw_table(section);
  if (tables == LongTables::folded && !section.shaded && section.rows.size() > kLongTable)
    html += fmt::format("<details><summary>All {} rows</summary></details>", section.rows.size());
  return html + "</section>\n";
}

std::string draw_sections(const std::vector<ReportSection>& sections, LongTables tables = LongTables::whole) {
  std::string html;
  bool after_picture = false;
  for (const ReportSection& section : sections) {
    if (section.is_picture() != after_picture) html += after_picture ? "</div>" : R"(<div class="pictures">)";
    after_picture = section.is_picture();
    html += draw_section(section, tables);
  }
  return after_picture ? html + "</div>" : html;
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
std::string draw_curves(const std::filesystem::path& folder, const std::optional<Result>& result) {
  std::map<std::string, Curve> curves = read_curves(folder);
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
      R"(<h2>Curves</h2><p class="note">By step. The captions give the result, or else the last value.</p><div class="charts">)";
  for (const auto& [key, lines] : charts)
    html += draw_figure(key.second, lines, result ? result->metrics : MetricValues());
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

RunFile run_to_report(const std::filesystem::path& folder) {
  std::optional<RunFile> file = read_run_file(folder);
  if (!file) refuse("cannot write a report in {}: it is not the folder of a run", folder.string());
  return *std::move(file);
}

std::string draw_description(const RunDescription& run) {
  return fmt::format("<p class=\"note\">{}</p>\n", escape_html(run.info.description));
}

void write_html(const std::filesystem::path& file, const std::string& title, const std::string& body,
                const std::vector<std::filesystem::path>& sources) {
  AtomicFile page(file);
  page.limit_access(sources);
  page.write(
      fmt::format("{0}<title>{1}</title>\n<h1>{1}</h1>\n{2}</html>\n", kHead, escape_html(title), body));
  page.commit();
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
  const train::RunFile file = train::run_to_report(folder);
  const train::RunDescription& run = file.description;
  const std::string body =
      train::draw_description(run) + train::draw_section(train::result_section(file.result)) +
      train::draw_curves(folder, file.result) + train::draw_sections(sections) + train::draw_settings(run);
  train::write_html(folder / train::kReportFile,
                    run.application.title.empty() ? "Training run" : run.application.title, body, sources);
}

void write_model_report(const std::filesystem::path& folder, const std::string& title,
                        const std::vector<ReportSection>& sections,
                        const std::vector<std::filesystem::path>& sources) {
  const train::RunFile file = train::run_to_report(folder);
  const std::string body = fmt::format(
      "{}<h2>Training</h2>\n{}<details><summary>The run's result and settings</summary>\n{}{}</details>\n{}",
      train::draw_sections(sections, train::LongTables::folded), train::draw_description(file.description),
      train::draw_section(train::result_section(file.result)), train::draw_settings(file.description),
      train::draw_curves(folder, file.result));
  train::write_html(folder / train::kReportFile, title, body, sources);
}

void write_page(const std::filesystem::path& file, const std::string& title,
                const std::vector<ReportSection>& sections,
                const std::vector<std::filesystem::path>& sources) {
  train::write_html(file, title, train::draw_sections(sections), sources);
}

void record_metrics(const std::filesystem::path& folder, const std::map<std::string, double>& metrics) {
  auto file = train::read_run_file(folder);
  if (!file || !file->result)
    refuse("cannot record metrics in {}: it holds no run with a result", folder.string());
  file->result->metrics = metrics;
  train::write_run_file(folder, *file);
}

}  // namespace levin
