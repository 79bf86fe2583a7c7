#include "levin/check.hpp"

#include <fmt/ranges.h>

#include <chrono>

#include "check/report.hpp"
#include "check/training.hpp"
#include "conformance/checks.hpp"
#include "core/fail.hpp"
#include "core/scratch_folder.hpp"
#include "pjrt/backend.hpp"
#include "train/step/run_resources.hpp"

namespace levin {
namespace {

class Checker {
 public:
  explicit Checker(const CheckOptions& options) : options_(options), run_(options.run) {
    train::expect_trains(run_.precision.get());
    run_.accelerator.compile_cache = scratch_.path() / "compiled";
    run_.accelerator.compile_cache_gibibytes = Accelerator().compile_cache_gibibytes;
    if (!options.report.empty()) survey_ = survey_devices(run_.accelerator);
  }

  std::vector<CheckResult> check_all() {
    if (attempt("start", [&] { return start(); })) {
      for (const conformance::Group& group : conformance::groups())
        attempt(group.name, [&] { return conform(group); });
      train();
    }
    write_report("");
    return results_;
  }

 private:
  void write_report(const std::string& unfinished) const {
    if (!options_.report.empty())
      check::write_report(options_.report, run_.accelerator, survey_, results_, unfinished);
  }

  bool attempt(const std::string& name, const std::function<std::string()>& check) {
    write_report(name);
    CheckResult result{.name = name};
    const auto start = std::chrono::steady_clock::now();
    try {
      result.detail = check();
      result.passed = true;
    } catch (const Error& error) {
      result.detail = error.what();
    }
    result.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    results_.push_back(result);
    if (options_.on_result) options_.on_result(result);
    return result.passed;
  }

  std::string start() {
    const devices::OpenAccelerator open(devices::choose(run_.accelerator));
    const devices::Choice& choice = open.choice();
    traits_ = open.backend().traits();
    run_.precision =
        train::choose_precision(run_.precision, choice.kind(), choice.computes_in_bf16()).precision;
    // A pass would say nothing of a GPU that was passed over.
    if (!choice.warnings.empty() && options_.run.accelerator.kind == AcceleratorKind::automatic)
      fail("{}. To check the CPU, give `accelerator.kind = cpu`", choice.warnings.front());
    const std::string& version = traits_.platform_version;
    return open.describe() + (version.empty() ? "" : "; the plugin's version is " + version);
  }

  std::string conform(const conformance::Group& group) const {
    Accelerator one = run_.accelerator;
    one.devices = 1;
    const devices::OpenAccelerator open(devices::choose(one));
    const pjrt::CompileCounts before = pjrt::compile_counts();
    const auto [failures, cudnn_refusal] = group.run(open.backend());
    const std::size_t cases = group.cases().size();
    std::string found = fmt::format("{} of {} cases", cases - failures.size(), cases);
    const pjrt::CompileCounts after = pjrt::compile_counts();
    if (after.with_cudnn > before.with_cudnn)
      found += fmt::format(", {} by cuDNN", after.with_cudnn - before.with_cudnn);
    if (!cudnn_refusal.empty()) found += "; cuDNN refused: " + cudnn_refusal;
    if (!failures.empty()) fail("{}. {}", found, fmt::join(failures, ". "));
    return found;
  }

  void train() {
    RunOptions exact = run_;
    exact.precision = precision_named("32");
    const std::string precision = run_.precision->name();
    if (precision != "32")
      attempt("classic steps in 32", [&] { return check::compare_with_cpu("classic", exact); });
    for (const std::string recipe : {"classic", "modern"}) {
      attempt(fmt::format("{} steps in {}", recipe, precision),
              [&] { return check::compare_with_cpu(recipe, run_); });
      attempt(recipe + " stop and resume",
              [&] { return check::stop_and_resume(recipe, run_, scratch_.path() / recipe); });
    }
    const bool is_cpu = traits_.platform == "cpu" || !traits_.compiles_slowly;
    attempt("time of a step",
            [&] { return check::time_step(is_cpu ? "tiny" : "base", 32 * traits_.replicas, run_); });
  }

  const CheckOptions& options_;
  RunOptions run_;
  ScratchFolder scratch_{temporary_folder(), "levin-check"};
  DeviceSurvey survey_;
  graph::BackendTraits traits_;
  std::vector<CheckResult> results_;
};

}  // namespace

std::vector<CheckResult> check_device(const CheckOptions& options) { return Checker(options).check_all(); }

}  // namespace levin
