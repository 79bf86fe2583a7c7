// The callbacks that show what a model consists of, and where its time goes.

#include <algorithm>
#include <nlohmann/json.hpp>
#include <ostream>

#include "core/fail.hpp"
#include "core/files.hpp"
#include "core/number_text.hpp"
#include "formats/json.hpp"
#include "levin/callbacks.hpp"

namespace levin {
namespace {

using Clock = std::chrono::steady_clock;

// The first `depth` levels of a path.
std::string part_of(const std::string& path, int depth) {
  std::size_t end = 0;
  for (int level = 0; level < depth && end != std::string::npos; ++level) end = path.find('.', end + 1);
  return path.substr(0, end);
}

class ModelSummary : public Callback {
 public:
  ModelSummary(std::ostream& stream, int depth) : stream_(stream), depth_(depth) {}

  bool runs_on_every_worker() const override { return false; }
  bool allows_late_logs() const override { return true; }

  void on_start(Run& run) override {
    if (run.state().stage != Stage::fit) return;
    std::vector<Part> parts;
    Part total{"total"};
    for (const ParameterInfo& parameter : run.state().parameters) {
      const std::string name = part_of(parameter.name, depth_);
      const auto known = std::ranges::find(parts, name, &Part::name);
      (known == parts.end() ? parts.emplace_back(Part{name}) : *known).add(parameter);
      total.add(parameter);
    }
    parts.push_back(total);
    print(parts);
  }

 private:
  struct Part {
    std::string name;
    std::int64_t values = 0;
    std::int64_t trained = 0;

    void add(const ParameterInfo& parameter) {
      values += element_count(parameter.shape);
      if (parameter.trained) trained += element_count(parameter.shape);
    }
  };

  void print(const std::vector<Part>& parts) {
    std::size_t width = 0;
    for (const Part& part : parts) width = std::max(width, part.name.size());
    const auto print_row = [&](std::string_view name, std::string_view values, std::string_view trained) {
      stream_ << fmt::format("{:{}}  {:>13}  {:>13}\n", name, width, values, trained);
    };
    print_row("part", "weights", "trained");
    for (const Part& part : parts)
      print_row(part.name, format_count(part.values), format_count(part.trained));
  }

  std::ostream& stream_;
  int depth_;
};

class Profiler : public Callback {
 public:
  Profiler(std::ostream& stream, std::filesystem::path trace, int traced_steps)
      : stream_(stream), trace_path_(std::move(trace)), traced_steps_(traced_steps) {}

  bool runs_on_every_worker() const override { return false; }
  void setup(Run& /*run*/) override { seen_ = {}; }

  void on_step_start(Run& run) override {
    // The first step fills caches and touches memory for the first time.
    if (!std::exchange(seen_.warm, true)) return;
    ++seen_.steps;
    run.time_operations([this](std::string_view name, Clock::time_point start, Clock::time_point end) {
      add(std::string(name), start, end);
    });
  }

  void on_step_end(Run& run) override { run.time_operations({}); }

  void on_end(Run& run, const Result& /*result*/) override {
    if (run.state().stage != Stage::fit) return;
    if (seen_.steps == 0) return run.say("there is no profile, since it begins with the second step");
    print_table();
    if (trace_path_.empty()) return;
    write_file(trace_path_, formats::to_text({{"traceEvents", seen_.events}}));
    run.say(fmt::format("the trace in {} opens in Perfetto or chrome://tracing", trace_path_.string()));
  }

 private:
  struct Total {
    std::int64_t calls = 0;
    double milliseconds = 0;
  };

  struct Seen {
    Clock::time_point origin = Clock::now();
    bool warm = false;
    std::int64_t steps = 0;
    std::map<std::string, Total> totals;
    std::vector<formats::Json> events;
  };

  void add(const std::string& name, Clock::time_point start, Clock::time_point end) {
    using Microseconds = std::chrono::duration<double, std::micro>;
    const double duration = Microseconds(end - start).count();
    Total& total = seen_.totals[name];
    total = {total.calls + 1, total.milliseconds + duration / 1000};
    if (trace_path_.empty() || seen_.steps > traced_steps_) return;
    seen_.events.push_back({{"name", name},
                            {"ph", "X"},
                            {"ts", Microseconds(start - seen_.origin).count()},
                            {"dur", duration},
                            {"pid", 0},
                            {"tid", 0}});
  }

  void print_table() {
    std::vector<std::pair<std::string, Total>> rows(seen_.totals.begin(), seen_.totals.end());
    std::ranges::sort(rows, std::greater(), [](const auto& row) { return row.second.milliseconds; });
    Total all;
    for (const auto& [name, total] : rows)
      all = {all.calls + total.calls, all.milliseconds + total.milliseconds};
    rows.emplace_back("all", all);

    const auto steps = static_cast<double>(seen_.steps);
    stream_ << fmt::format("{:>10}  {:>6}  {:>12}  operation\n", "ms a step", "share", "calls a step");
    for (const auto& [name, total] : rows) {
      stream_ << fmt::format("{:10.3f}  {:5.1f}%  {:12.1f}  {}\n", total.milliseconds / steps,
                             100 * total.milliseconds / all.milliseconds,
                             static_cast<double>(total.calls) / steps, name);
    }
  }

  std::ostream& stream_;
  std::filesystem::path trace_path_;
  int traced_steps_;
  Seen seen_;
};

}  // namespace

std::shared_ptr<Callback> show_model_summary(std::ostream& stream, int depth) {
  if (depth < 1) refuse("the depth of a model summary must be at least 1, not {}", depth);
  return std::make_shared<ModelSummary>(stream, depth);
}

std::shared_ptr<Callback> profile(std::ostream& stream, std::filesystem::path trace, int traced_steps) {
  return std::make_shared<Profiler>(stream, std::move(trace), traced_steps);
}

}  // namespace levin
