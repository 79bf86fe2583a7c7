#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>

#include "core/number_text.hpp"
#include "core/numbers.hpp"
#include "train/report/report.hpp"

namespace levin::train {
namespace {

// The picture, and the plot within it.
constexpr double kWidth = 460, kHeight = 240;
constexpr double kLeft = 58, kRight = 436, kTop = 10, kBottom = 214;

constexpr std::int64_t kMostPoints = 400;
constexpr std::size_t kMostMarkers = 40;

// Means of runs of neighbours, so that the file stays small however long the run.
Curve thin_out(const Curve& curve) {
  const std::int64_t run = divide_up(std::ssize(curve), kMostPoints);
  Curve thinned;
  for (std::int64_t first = 0; first < std::ssize(curve); first += run) {
    const std::int64_t count = std::min(run, std::ssize(curve) - first);
    Point mean;
    for (std::int64_t i = first; i < first + count; ++i) {
      mean.step += curve[i].step / static_cast<double>(count);
      mean.value += curve[i].value / static_cast<double>(count);
    }
    thinned.push_back(mean);
  }
  return thinned;
}

// A range that is widened to round ticks: 1, 2 or 5 times a power of ten apart.
class Axis {
 public:
  Axis(double low, double high, double least_gap) {
    const double span = std::max(high - low, std::abs(high) * 1e-3);
    const double rough = std::max(span > 0 ? span / 6 : 1, least_gap);
    const double power = std::pow(10.0, std::floor(std::log10(rough)));
    gap_ = power * (rough <= power ? 1 : rough <= 2 * power ? 2 : rough <= 5 * power ? 5 : 10);
    first_ = std::floor(low / gap_);
    gaps_ = std::clamp(saturate_to<int>(std::ceil(high / gap_) - first_), 1, 10);
  }

  int gaps() const { return gaps_; }
  double tick(int index) const { return (first_ + index) * gap_; }
  double share(double value) const { return (value / gap_ - first_) / gaps_; }

 private:
  double gap_;
  double first_;
  int gaps_;
};

std::string label(double tick) {
  return std::abs(tick) >= 1000 ? format_figure(tick) : fmt::format("{:.6g}", tick);
}

struct Plot {
  Axis steps;
  Axis values;

  double x(double step) const { return std::lerp(kLeft, kRight, steps.share(step)); }
  double y(double value) const { return std::lerp(kBottom, kTop, values.share(value)); }
};

Plot fit_plot(const std::vector<Line>& lines) {
  double last_step = 0;
  double low = std::numeric_limits<double>::infinity();
  double high = -low;
  for (const Line& line : lines) {
    for (const Point& point : line.curve) {
      last_step = std::max(last_step, point.step);
      low = std::min(low, point.value);
      high = std::max(high, point.value);
    }
  }
  return {Axis(0, last_step, 1), Axis(low, high, 0)};
}

std::string draw_axes(const Plot& plot) {
  std::string svg;
  for (int i = 0; i <= plot.values.gaps(); ++i) {
    const double y = plot.y(plot.values.tick(i));
    svg += fmt::format(R"(<path class="grid" d="M{} {:.1f}H{}"/>)", kLeft, y, kRight);
    svg += fmt::format(R"(<text x="{}" y="{:.1f}" text-anchor="end">{}</text>)", kLeft - 6, y + 4,
                       label(plot.values.tick(i)));
  }
  for (int i = 0; i <= plot.steps.gaps(); ++i) {
    svg += fmt::format(R"(<text x="{:.1f}" y="{}" text-anchor="middle">{}</text>)",
                       plot.x(plot.steps.tick(i)), kBottom + 18, label(plot.steps.tick(i)));
  }
  return svg;
}

std::string draw_line(const Plot& plot, const Line& line) {
  std::string points;
  std::string markers;
  for (const Point& point : line.curve) {
    points += fmt::format("{:.1f},{:.1f} ", plot.x(point.step), plot.y(point.value));
    if (line.curve.size() > kMostMarkers) continue;
    markers +=
        fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="2.5"><title>step {}: {}</title></circle>)",
                    plot.x(point.step), plot.y(point.value), label(point.step), format_figure(point.value));
  }
  return fmt::format(R"(<g class="{}"><polyline points="{}"/>{}</g>)",
                     line.is_validation ? "validation" : "training", points, markers);
}

// The axes of a `ReportPlot`, and the ends of its dashed line.
struct Frame {
  Axis x;
  Axis y;
  bool is_logarithmic = false;  // `x` then has the exponents of ten.
  double line_start = 0;
  double line_end = 0;
};

Frame frame_with_diagonal(std::span<const ReportPlot::Point> points, bool has_shares) {
  double low = points.front().x;
  double high = low;
  for (const ReportPlot::Point& point : points) {
    low = std::min({low, point.x, point.y.value});
    high = std::max({high, point.x, point.y.value});
  }
  const Axis axis = has_shares ? Axis(0, 1, 0) : Axis(low, high, 0);
  return {axis, axis, false, axis.tick(0), axis.tick(axis.gaps())};
}

Frame frame_of_trade(std::span<const ReportPlot::Point> points, double least_y) {
  const auto [slowest, fastest] = std::ranges::minmax(points, {}, &ReportPlot::Point::x);
  double low = least_y;
  double high = least_y;
  for (const ReportPlot::Point& point : points) {
    const auto [bottom, top] = point.y.interval.value_or(std::pair(point.y.value, point.y.value));
    low = std::min(low, bottom);
    high = std::max(high, top);
  }
  return {Axis(std::log10(slowest.x), std::log10(fastest.x), 1), Axis(low, high, 0), true, least_y, least_y};
}

}  // namespace

std::string draw_plot(const ReportPlot& plot) {
  constexpr double kLow = 280, kPlotHeight = 324;
  std::vector points = plot.points;
  std::erase_if(points, [&](const auto& point) {
    return !std::isfinite(point.x + point.y.value) || (plot.least_y && point.x <= 0);
  });
  if (points.empty()) return "";
  const Frame frame =
      plot.least_y ? frame_of_trade(points, *plot.least_y) : frame_with_diagonal(points, plot.has_shares);
  const auto x_of = [&](double value) { return std::lerp(kLeft, kRight, frame.x.share(value)); };
  const auto y_of = [&](double value) { return std::lerp(kLow, kTop, frame.y.share(value)); };

  std::string svg = fmt::format(R"(<svg class="plot" viewBox="0 0 {} {}" role="img" aria-label="{} by {}">)",
                                kWidth, kPlotHeight, escape_html(plot.y_title), escape_html(plot.x_title));
  for (int i = 0; i <= frame.y.gaps(); ++i) {
    const double tick = frame.y.tick(i);
    svg += fmt::format(R"(<path class="grid" d="M{} {:.1f}H{}"/>)", kLeft, y_of(tick), kRight);
    svg += fmt::format(R"(<text x="{}" y="{:.1f}" text-anchor="end">{}</text>)", kLeft - 6, y_of(tick) + 4,
                       label(tick));
  }
  for (int i = 0; i <= frame.x.gaps(); ++i) {
    const double tick = frame.x.tick(i);
    svg += fmt::format(R"(<path class="grid" d="M{:.1f} {}V{}"/>)", x_of(tick), kTop, kLow);
    svg += fmt::format(R"(<text x="{:.1f}" y="{}" text-anchor="middle">{}</text>)", x_of(tick), kLow + 18,
                       label(frame.is_logarithmic ? std::pow(10.0, tick) : tick));
  }
  svg += fmt::format(R"(<text x="{}" y="{}" text-anchor="middle">{}</text>)", (kLeft + kRight) / 2,
                     kPlotHeight - 5, escape_html(plot.x_title));
  svg += fmt::format(R"svg(<text transform="translate(12 {}) rotate(-90)" text-anchor="middle">{}</text>)svg",
                     (kTop + kLow) / 2, escape_html(plot.y_title));
  svg += fmt::format(R"(<path class="diagonal" d="M{} {:.1f}L{} {:.1f}"/>)", kLeft, y_of(frame.line_start),
                     kRight, y_of(frame.line_end));
  svg += points.size() > kMostMarkers ? R"(<g class="points many">)" : R"(<g class="points">)";
  for (const auto& [value, y, name] : points) {
    const double x = x_of(frame.is_logarithmic ? std::log10(value) : value);
    if (y.interval)
      svg += fmt::format(R"(<path d="M{:.1f} {:.1f}V{:.1f}"/>)", x, y_of(y.interval->first),
                         y_of(y.interval->second));
    svg += fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="4"><title>{}</title></circle>)", x,
                       y_of(y.value), escape_html(y.text));
    if (name.empty()) continue;
    const bool is_on_the_right = x > std::lerp(kLeft, kRight, 0.7);
    svg += fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}">{}</text>)",
                       x + (is_on_the_right ? -8 : 8), y_of(y.value) + 4, is_on_the_right ? "end" : "start",
                       escape_html(name));
  }
  return svg + "</g></svg>\n";
}

std::string draw_chart(std::string_view title, const std::vector<Line>& lines) {
  std::vector<Line> thinned;
  thinned.reserve(lines.size());
  for (const Line& line : lines) thinned.push_back({line.is_validation, thin_out(line.curve)});
  const Plot plot = fit_plot(thinned);
  std::string svg = fmt::format(R"(<svg viewBox="0 0 {} {}" role="img" aria-label="{} by step">{})", kWidth,
                                kHeight, escape_html(title), draw_axes(plot));
  for (const Line& line : thinned) svg += draw_line(plot, line);
  return svg + "</svg>";
}

}  // namespace levin::train
