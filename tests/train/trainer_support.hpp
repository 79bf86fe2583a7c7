#pragma once

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <functional>
#include <set>
#include <sstream>
#include <stop_token>
#include <string>
#include <vector>

#include "core/files.hpp"
#include "core/random.hpp"
#include "levin/callbacks.hpp"
#include "levin/layers.hpp"
#include "levin/trainer.hpp"
#include "support/errors.hpp"
#include "support/paths.hpp"

/// A small job for the tests of the Trainer, and ways to watch it.
namespace levin::testing {

/// Points in the plane, labelled by their side of a line. Each pass adds its own noise.
class Points : public Dataset {
 public:
  explicit Points(std::int64_t size, std::uint64_t source = 1) : size_(size), source_(source) {}

  std::int64_t size() const override { return size_; }
  std::uint64_t fingerprint() const override { return source_; }

  Example get(std::int64_t index, const Pass& pass) const override {
    const auto uniform = [](std::uint64_t bits) { return static_cast<float>(bits % 2001) / 1000 - 1; };
    const float x = uniform(random::draw64(source_, 2 * index));
    const float y = uniform(random::draw64(source_, 2 * index + 1));
    const float noise = uniform(random::draw64(pass.seed + pass.epoch, index)) / 100;
    return {.values = {{"point", std::vector{x + noise, y}}, {"label", x > y ? 1 : 0}}};
  }

 private:
  std::int64_t size_;
  std::uint64_t source_;
};

/// The same points, one after another.
class PointStream : public ExampleStream {
 public:
  explicit PointStream(std::int64_t size) : points_(size) {}

  void restart(const Pass& pass) override {
    pass_ = pass;
    next_ = 0;
  }

  std::optional<Example> next() override {
    return next_ < points_.size() ? std::optional(points_.get(next_++, pass_)) : std::nullopt;
  }

 private:
  Points points_;
  Pass pass_;
  std::int64_t next_ = 0;
};

struct PointClassifier {
  Scope scope;
  std::int64_t width = 8;
  Linear hidden{scope / "hidden", 2, width};
  Linear head{scope / "head", width, 2};

  Tensor forward(Step& step, const Batch& batch) const {
    return head(dropout(step, scope / "dropout", tanh(hidden(batch["point"])), 0.2));
  }

  Loss loss(Step& step, const Batch& batch) const {
    const Tensor logits = forward(step, batch);
    step.log("accuracy", mean(equal(argmax(logits), batch["label"])));
    return mean(cross_entropy(logits, batch["label"]));
  }
};

/// Calls one function from every hook, with the hook's name.
class Spy : public Callback {
 public:
  using Listener = std::function<void(const std::string& hook, Run& run)>;

  explicit Spy(Listener listener) : listener_(std::move(listener)) {}

  void setup(Run& run) override { listener_("setup", *(run_ = &run)); }
  void teardown() override { listener_("teardown", *run_); }
  void on_start(Run& run) override { listener_("start", run); }
  void on_end(Run& run, const Result& /*result*/) override { listener_("end", run); }
  void on_exception(Run& run, const std::exception_ptr& /*error*/) override { listener_("exception", run); }
  void on_epoch_start(Run& run) override { listener_("epoch_start", run); }
  void on_epoch_end(Run& run) override { listener_("epoch_end", run); }
  void on_step_start(Run& run) override { listener_("step_start", run); }
  void on_step_end(Run& run) override { listener_("step_end", run); }
  void on_validation_start(Run& run) override { listener_("validation_start", run); }
  void on_validation_end(Run& run, const MetricValues& /*metrics*/) override {
    listener_("validation_end", run);
  }
  void on_evaluation_batch(Run& run) override { listener_("evaluation_batch", run); }
  void on_log(Run& run, const MetricValues& /*row*/) override { listener_("log", run); }
  void on_checkpoint(Run& run) override { listener_("checkpoint", run); }

 private:
  Listener listener_;
  Run* run_ = nullptr;
};

inline std::shared_ptr<Callback> at(const std::string& hook, std::int64_t step,
                                    const std::function<void(Run&)>& act) {
  return std::make_shared<Spy>([=](const std::string& name, Run& run) {
    if (name == hook && run.state().step == step) act(run);
  });
}

inline std::shared_ptr<Callback> interrupt_at(std::int64_t step, const std::string& hook = "step_end") {
  return at(hook, step, [](Run& run) { run.request_stop(Status::interrupted); });
}

/// Leaves the folder as a process would that died there, once its last save was through.
inline std::shared_ptr<Callback> crash_at(std::int64_t step) {
  return at("step_end", step, [](Run& /*run*/) { throw Error("crash"); });
}

/// Nine steps, in three epochs with a short last batch, with shuffling, dropout and a changing rate.
struct PointJob {
  explicit PointJob(const std::filesystem::path& output = {})
      : options{.max_epochs = 3,
                .batch_size = 4,
                .seed = 7,
                .schedule = linear_schedule(2),
                .accelerator = {.kind = AcceleratorKind::cpu, .threads = 1},
                .precision = precision_named("32"),
                .log_every = 2,
                .output = output} {}

  /// Fits a fresh model, as a new process would.
  Result fit(const std::vector<std::shared_ptr<Callback>>& callbacks = {}, const std::stop_token& stop = {}) {
    Parameters parameters;
    std::ostringstream stream;
    TrainerOptions all = options;
    all.callbacks = callbacks;
    all.callbacks.push_back(show_progress(stream));
    Result result =
        Trainer(all).fit(PointClassifier{parameters.root(), width}, optimizer, train, validation, stop);
    weights = parameters.get_all();
    printed = stream.str();
    return result;
  }

  template <class E = InputError>
  std::string error(const std::vector<std::shared_ptr<Callback>>& callbacks = {}) {
    return error_from<E>([&] { fit(callbacks); });
  }

  TrainerOptions options;
  AdamW optimizer{.learning_rate = 0.05};
  Points train{10};
  Points validation{7, 2};
  std::int64_t width = 8;

  NamedArrays weights;
  std::string printed;
};

inline std::vector<std::string> split_at(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream(text + separator);
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

/// The rows of metrics.csv, without empty cells or speeds.
inline std::vector<std::map<std::string, std::string>> logged_rows(const std::filesystem::path& output) {
  const auto lines = split_at(read_file(output / "metrics.csv"), '\n');
  const auto header = split_at(lines.front(), ',');
  std::vector<std::map<std::string, std::string>> rows;
  for (std::size_t line = 1; line + 1 < lines.size(); ++line) {
    const auto cells = split_at(lines[line], ',');
    EXPECT_EQ(cells.size(), header.size()) << lines[line];
    auto& row = rows.emplace_back();
    for (std::size_t i = 0; i < cells.size(); ++i) {
      if (!cells[i].empty() && !header.at(i).ends_with("_per_second")) row[header[i]] = cells[i];
    }
  }
  return rows;
}

inline std::set<std::string> names_in(const std::filesystem::path& folder) {
  std::set<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) names.insert(entry.path().filename());
  return names;
}

}  // namespace levin::testing
