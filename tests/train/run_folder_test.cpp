#include <sys/resource.h>
#include <unistd.h>

#include <csignal>

#include "core/atomic_file.hpp"
#include "formats/json.hpp"
#include "levin/report.hpp"
#include "train/files/checkpoint_store.hpp"
#include "train/files/logs.hpp"
#include "train/trainer_support.hpp"

namespace levin::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ContainsRegex;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

std::map<fs::path, std::string> files_in(const fs::path& folder) {
  std::map<fs::path, std::string> files;
  for (const auto& entry : fs::recursive_directory_iterator(folder)) {
    if (entry.is_regular_file()) files[entry.path()] = read_file(entry.path());
  }
  return files;
}

void replace_in(const fs::path& path, const std::string& before, const std::string& after) {
  std::string text = read_file(path);
  write_file(path, text.replace(text.find(before), before.size(), after));
}

class RunFolder : public ::testing::Test {
 protected:
  // Lets the job finish, and compares all that it leaves with a run that nothing disturbed.
  void expect_as_unbroken() {
    const TempDir other;
    PointJob unbroken = job;
    unbroken.options.output = other.path();
    const Result expected = unbroken.fit();
    const Result result = job.fit();
    EXPECT_EQ(result.status, Status::finished);
    EXPECT_EQ(result.metrics, expected.metrics);
    EXPECT_EQ(job.weights, unbroken.weights);
    EXPECT_EQ(logged_rows(job.options.output), logged_rows(other.path()));
    const auto optimizer_state = [](const fs::path& folder) {
      return read_file(latest_weights(folder).value().replace_filename("optimizer.safetensors"));
    };
    EXPECT_EQ(optimizer_state(job.options.output), optimizer_state(other.path()));
  }

  // Leaves checkpoints of steps 3 and 6, and a log that goes beyond them.
  void crash() {
    fs::remove_all(output);
    job.options.checkpoints.every_steps = 3;
    EXPECT_EQ(job.error<Error>({crash_at(9)}), "crash");
  }

  TempDir dir;
  fs::path output = dir / "run";
  fs::path checkpoints = output / "checkpoints";
  PointJob job{output};
};

TEST_F(RunFolder, AStopAfterAnyStepResumesToTheSameBytes) {
  for (const std::string precision : {"32", "bf16-true"}) {
    job.options.precision = precision_named(precision);
    for (std::int64_t step = 1; step <= 9; ++step) {
      fs::remove_all(output);
      const Result stopped = job.fit({interrupt_at(step)});
      EXPECT_EQ(stopped.status, Status::interrupted);
      EXPECT_EQ(stopped.step, step);
      expect_as_unbroken();
      EXPECT_THAT(job.printed, HasSubstr(fmt::format("resuming from step {} of 9", step)));
    }
  }
}

TEST_F(RunFolder, ACrashAfterAnyStepDoublesAndLosesNoRow) {
  job.options.checkpoints.every_steps = 4;
  for (std::int64_t step = 1; step <= 9; ++step) {
    fs::remove_all(output);
    EXPECT_EQ(job.error<Error>({crash_at(step)}), "crash");
    write_file(output / "metrics.csv", read_file(output / "metrics.csv") + "1");  // The start of a row.
    expect_as_unbroken();
  }
}

TEST_F(RunFolder, AnInterruptedValidationIsDoneOnResuming) {
  EXPECT_EQ(job.fit({interrupt_at(3, "evaluation_batch")}).metrics.count("val_loss"), 0);
  EXPECT_EQ(job.error<Error>({crash_at(4)}), "crash");
  EXPECT_EQ(job.fit({interrupt_at(3, "log")}).metrics.count("val_loss"), 1);
  EXPECT_THAT(names_in(checkpoints), ElementsAre("step-00000003-2"));
  expect_as_unbroken();
}

TEST_F(RunFolder, EachCallWithATimeLimitGetsAStepFurther) {
  job.options.max_time = std::chrono::nanoseconds(1);
  for (std::int64_t step = 1; step < 9; ++step) {
    const Result result = job.fit();
    EXPECT_EQ(result.status, Status::time_limit);
    EXPECT_EQ(result.step, step);
  }
  job.options.max_time = {};
  expect_as_unbroken();
}

TEST_F(RunFolder, AFinishedRunGivesItsWeightsAndResultAgain) {
  const Result first = job.fit();
  const NamedArrays weights = job.weights;
  const auto files = files_in(output);
  const Result again = job.fit({at("start", 9, [](levin::Run& /*run*/) { ADD_FAILURE(); })});
  EXPECT_EQ(again.status, Status::finished);
  EXPECT_EQ(again.metrics, first.metrics);
  EXPECT_EQ(again.speed.step_seconds, first.speed.step_seconds);
  EXPECT_EQ(job.weights, weights);
  EXPECT_EQ(files_in(output), files);
}

TEST_F(RunFolder, KeepsTheLastFewCheckpoints) {
  job.options.checkpoints = {.every_time = Seconds(0), .keep = 3};
  job.fit();
  EXPECT_THAT(names_in(checkpoints), ElementsAre("step-00000007", "step-00000008", "step-00000009"));
  EXPECT_THAT(names_in(checkpoints / "step-00000009"),
              ElementsAre("manifest.json", "optimizer.safetensors", "state.json", "weights.safetensors"));
}

TEST_F(RunFolder, DamageIsNamedAndTheCheckpointBeforeIsTaken) {
  const std::vector<std::function<void(const fs::path&)>> harms{
      [](const fs::path& file) { fs::resize_file(file, fs::file_size(file) / 2); },
      [](const fs::path& file) {
        std::string bytes = read_file(file);
        bytes[bytes.size() - 3] ^= 0x40;
        write_file(file, bytes);
      },
      [](const fs::path& file) { fs::rename(file, file.string().append(AtomicFile::kPartialSuffix)); }};
  for (const std::string name :
       {"manifest.json", "optimizer.safetensors", "state.json", "weights.safetensors"}) {
    for (const auto& harm : harms) {
      crash();
      harm(checkpoints / "step-00000006" / name);
      expect_as_unbroken();
      EXPECT_THAT(job.printed, ContainsRegex("step-00000006 is (damaged: .*" + name + "|incomplete)"));
      EXPECT_THAT(job.printed, HasSubstr("resuming from step 3 "));
      EXPECT_THAT(names_in(checkpoints), ElementsAre("step-00000006-2", "step-00000009"));
    }
  }
}

TEST_F(RunFolder, RefusesToGoOnWithoutAGoodCheckpointOrFromANewerFormat) {
  crash();
  replace_in(checkpoints / "step-00000006/manifest.json", "\"version\": 1", "\"version\": 2");
  EXPECT_THAT(job.error(), HasSubstr("step-00000006 has format version 2"));

  crash();
  for (const std::string step : {"3", "6"}) fs::remove(checkpoints / ("step-0000000" + step) / "state.json");
  const auto files = files_in(output);
  EXPECT_THAT(job.error(), AllOf(HasSubstr("step-00000006 is damaged"), HasSubstr("`start_over`")));
  EXPECT_EQ(files_in(output), files);

  replace_in(output / "run.json", "\"version\": 1", "\"version\": 2");
  EXPECT_THAT(job.error(), HasSubstr("run.json has format version 2"));
}

TEST_F(RunFolder, OneThatCannotBeWrittenIsRefusedBeforeTheFirstStep) {
  job.options.output = dir.write("file", "") / "run";
  EXPECT_THAT(job.error({crash_at(1)}), HasSubstr("cannot make the folder " + job.options.output.string()));
  job.options.output = output;
  job.options.checkpoints.folder = dir / "file";
  EXPECT_THAT(job.error({crash_at(1)}), HasSubstr("cannot make the folder"));
  // Permissions do not bind the superuser, but a folder in a file's place does.
  job.options.checkpoints.folder.clear();
  fs::create_directories(output / "run.json.levin-partial");
  EXPECT_THAT(job.error({crash_at(1)}), HasSubstr("cannot write " + (output / "run.json").string()));
}

TEST_F(RunFolder, TooLittleDiskSpaceIsRefusedWithTheFigures) {
  const train::CheckpointStore store(checkpoints, 2);
  store.check_space(1000, 3);
  EXPECT_THAT(error_from<InputError>([&] { store.check_space(std::int64_t{1} << 55, 3); }),
              AllOf(HasSubstr("free, and checkpoints need 3 x"), HasSubstr("`checkpoints.folder`")));
}

TEST_F(RunFolder, ADiskThatFillsOnTheSecondSaveLeavesTheFirstWhole) {
  job.width = 2000;
  job.options.checkpoints = {.every_steps = 2, .keep = 1};
  rlimit limit{};
  getrlimit(RLIMIT_FSIZE, &limit);
  const auto earlier = std::signal(SIGXFSZ, SIG_IGN);
  // The weights still fit, and the optimizer's state does not.
  const auto fill = at("checkpoint", 4, [&](levin::Run& /*run*/) {
    const rlimit lower{60'000, limit.rlim_max};
    setrlimit(RLIMIT_FSIZE, &lower);
  });
  const std::string error = job.error<Error>({fill});
  setrlimit(RLIMIT_FSIZE, &limit);
  std::signal(SIGXFSZ, earlier);

  EXPECT_THAT(error, AllOf(HasSubstr("step 4 was not saved"), HasSubstr("optimizer.safetensors")));
  EXPECT_THAT(names_in(checkpoints), ElementsAre("step-00000002"));
  expect_as_unbroken();
  EXPECT_THAT(job.printed, HasSubstr("resuming from step 2 "));
}

TEST_F(RunFolder, OtherSettingsAreRefusedByNameAndNothingChanges) {
  job.options.record = {.fixed = {{"--vocab", "abc"}, {"--dropout", 0.1}}, .new_run_advice = "give --model"};
  job.fit({interrupt_at(4)});
  const auto files = files_in(output);
  const std::map<std::string, std::function<void(PointJob&)>> changes{
      {"--vocab was abc; now it is xyz",
       [](PointJob& other) { other.options.record.fixed["--vocab"] = "xyz"; }},
      {"--dropout was 0.1; now it is not set",
       [](PointJob& other) { other.options.record.fixed.erase("--dropout"); }},
      {"batch_size was 4; now it is 5", [](PointJob& other) { other.options.batch_size = 5; }},
      {"steps was 9; now it is 12", [](PointJob& other) { other.options.max_epochs = 4; }},
      {"seed was 7", [](PointJob& other) { other.options.seed = 8; }},
      {"schedule was", [](PointJob& other) { other.options.schedule = linear_schedule(3); }},
      {"clip_norm was not set", [](PointJob& other) { other.options.update.clip_norm = 1; }},
      {"learning_rate was 0.05", [](PointJob& other) { other.optimizer.learning_rate = 0.1; }},
      {"optimizer was", [](PointJob& other) { other.optimizer.beta2 = 0.9; }},
      {"training_data was", [](PointJob& other) { other.train = Points(10, 3); }},
      {"validation_data was", [](PointJob& other) { other.validation = Points(8, 2); }},
      {"the model was 42 values", [](PointJob& other) { other.width = 9; }},
      {"precision was 32", [](PointJob& other) { other.options.precision = precision_named("bf16-true"); }}};
  for (const auto& [difference, change] : changes) {
    PointJob other = job;
    change(other);
    EXPECT_THAT(other.error(), AllOf(HasSubstr(difference), HasSubstr("from these weights, give --model.")));
    EXPECT_EQ(files_in(output), files) << difference;
  }
  EXPECT_EQ(read_record(output).value().fixed, job.options.record.fixed);
}

TEST_F(RunFolder, ARunThatIsStillAliveIsNamed) {
  PointJob second = job;
  second.options.start_over = true;
  std::string error;
  job.fit({at("step_end", 2, [&](levin::Run& /*run*/) { error = second.error(); })});
  EXPECT_THAT(error, AllOf(HasSubstr("still alive"), HasSubstr(fmt::format("(process {})", getpid()))));
}

TEST_F(RunFolder, ResumesOnAReplacementMachine) {
  job.options.precision = precision_named("bf16-mixed");
  job.options.record.changeable = {{"--input", "/old/corpus"}};
  PointJob unbroken = job;
  unbroken.options.output.clear();
  job.fit({interrupt_at(4)});

  fs::rename(output, job.options.output = dir / "elsewhere");
  dir.write("elsewhere/levin.lock", "process 1 on a-dead-host\n");
  job.options.record.changeable = {{"--input", "/new/corpus"}};
  job.options.precision = nullptr;
  job.options.accelerator.threads = 2;
  job.options.update.accumulate = 2;
  job.options.log_every = 1;
  const Result result = job.fit();
  EXPECT_THAT(job.printed, HasSubstr("resuming from step 4 "));
  EXPECT_EQ(result.info.precision, "bf16-mixed");
  EXPECT_NEAR(result.metrics.at("val_loss"), unbroken.fit().metrics.at("val_loss"), 1e-3);
  EXPECT_EQ(read_record(job.options.output).value().changeable, job.options.record.changeable);
}

// A failure means that the runs which users have under way would be refused, or would take another course.
TEST_F(RunFolder, ARunOfTheFirstFormatVersionResumes) {
  fs::copy(source_dir() / "tests/fixtures/run_version_1", output, fs::copy_options::recursive);
  const double loss = job.fit().metrics.at("val_loss");
  EXPECT_THAT(job.printed, HasSubstr("resuming from step 4 "));
  EXPECT_NEAR(loss, PointJob().fit().metrics.at("val_loss"), 1e-5);
}

// How that fixture was made. A later version of the format adds its own beside it.
TEST_F(RunFolder, DISABLED_WritesTheFixture) {
  job.fit({interrupt_at(4)});
  const fs::path fixture = source_dir() / "tests/fixtures/run_version_1";
  ASSERT_TRUE(fs::create_directory(fixture));
  for (const char* name : {"run.json", "metrics.csv", "checkpoints"}) {
    fs::copy(output / name, fixture / name, fs::copy_options::recursive);
  }
}

TEST_F(RunFolder, ARunWhoseCheckpointsWereRemovedIsNotTrainedAgainUnasked) {
  job.fit();
  const auto rows = logged_rows(output);
  fs::remove_all(checkpoints);
  EXPECT_THAT(job.error(), HasSubstr("got to step 9, but its checkpoints are gone"));
  EXPECT_EQ(logged_rows(output), rows);
  job.options.start_over = true;
  EXPECT_EQ(job.fit().step, 9);
}

TEST_F(RunFolder, AUrlIsNoFolder) {
  job.options.output = "gs://bucket/run";
  EXPECT_THAT(job.error(), HasSubstr("mount it"));
}

TEST_F(RunFolder, CheckpointsElsewhereAreFoundAndGuarded) {
  job.options.checkpoints.folder = dir / "bucket";
  job.fit({interrupt_at(4)});
  EXPECT_EQ(latest_weights(output), dir / "bucket/step-00000004/weights.safetensors");
  EXPECT_THAT(PointJob(output).error(), HasSubstr("are in " + (dir / "bucket").string()));

  fs::remove_all(output);
  PointJob other = job;
  other.options.seed = 8;
  EXPECT_THAT(other.error(), HasSubstr("seed was 7"));
  job.fit();
  EXPECT_THAT(job.printed, HasSubstr("resuming from step 4 "));
}

TEST_F(RunFolder, SomeoneElsesFilesAreNeverWrittenOver) {
  job.options.record.files = {"model"};
  job.options.start_over = true;
  for (const std::string name : {"metrics.csv", "report.html", "run.json", "model"}) {
    fs::remove_all(output);
    const fs::path file = dir.write("run/" + name, "{\"mine\": 1}");
    EXPECT_THAT(job.error(), AllOf(HasSubstr(name), HasSubstr("another output folder")));
    EXPECT_THAT(files_in(output), ElementsAre(std::pair(file, "{\"mine\": 1}")));
  }
}

TEST_F(RunFolder, StartingOverRemovesOnlyWhatLevinWrote) {
  crash();
  const std::vector<std::string> foreign{"notes.txt", "events.out.tfevents.1.host",
                                         "checkpoints/step-7/state.json",
                                         "checkpoints/step-00000006/notes.txt"};
  for (const std::string& name : foreign) dir.write("run/" + name, "mine");
  job.options.start_over = true;

  // A call that is refused does not get as far as discarding anything.
  const auto files = files_in(output);
  job.options.monitor = {"val_missing"};
  EXPECT_THAT(job.error(), HasSubstr("val_missing"));
  EXPECT_EQ(files_in(output), files);

  job.options.monitor.reset();
  job.options.seed = 8;
  expect_as_unbroken();
  EXPECT_THAT(job.printed, Not(HasSubstr("resuming")));
  for (const std::string& name : foreign) EXPECT_EQ(read_file(output / name), "mine");
  EXPECT_THAT(names_in(output), Contains(::testing::EndsWith(".levin")).Times(1));
}

TEST_F(RunFolder, TheLogTakesNewColumnsAndHarmlessNames) {
  train::MetricsCsv log(dir.path(), 0);
  log.append(1, {{"loss", 0.1}});
  log.append(2, {{"loss", 1.0 / 3}, {"=a,b", -2}});
  log.append(3, {{"loss", 4}});
  EXPECT_EQ(read_file(dir / "metrics.csv"), "step,loss,_=a_b\n1,0.1,\n2,0.3333333333333333,-2\n3,4,\n");

  dir.write("metrics.csv", "\xEF\xBB\xBFstep,loss\r\n1,5\r\n\r\n2,6\r\n");
  train::MetricsCsv(dir.path(), 1).append(2, {{"loss", 7}});
  EXPECT_EQ(read_file(dir / "metrics.csv"), "step,loss\n1,5\n2,7\n");
  dir.write("metrics.csv", "step,=1+1\n");
  train::MetricsCsv(dir.path(), 0).append(1, {{" =a;=b", 7}});
  EXPECT_EQ(read_file(dir / "metrics.csv"), "step,_=1+1,_ =a_=b\n1,,7\n");
  dir.write("metrics.csv", "step,loss\n1;5\n");
  EXPECT_THAT(error_from<InputError>([&] { train::MetricsCsv(dir.path(), 1); }),
              HasSubstr("metrics.csv, line 2"));
}

TEST_F(RunFolder, TheReportHasCurvesAndKeepsTextAsText) {
  const std::string markup = "<script>alert('x')</script>&";
  job.options.record = {.title = markup, .changeable = {{markup, markup}}};
  job.fit();
  write_report(output, {{markup, markup, {"", markup, "no"}, {{markup, "3", "1"}}, true}});
  const std::string html = read_file(output / "report.html");
  EXPECT_THAT(html, AllOf(Not(HasSubstr("<script")), Not(HasSubstr("://")), Not(HasSubstr("nan"))));
  EXPECT_THAT(html, HasSubstr("<h1>&lt;script&gt;alert(&#39;x&#39;)&lt;/script&gt;&amp;</h1>"));
  EXPECT_THAT(html, HasSubstr("0.50)\">3</td>"));
  for (const std::string curve :
       {"loss", "accuracy", "learning_rate", "gradient_norm", "examples_per_second"}) {
    EXPECT_THAT(html, HasSubstr("aria-label=\"" + curve + " by step\""));
  }
}

TEST_F(RunFolder, AModelsReportOpensWithItsSectionsAndKeepsTextAsText) {
  const std::string markup = "\"><script>";
  job.fit();
  write_model_report(output, markup,
                     {{.title = "Verdict",
                       .items = {markup},
                       .bars = {{markup, {0.25, std::pair(-1.0, 0.5), markup}}},
                       .plot = {markup, markup, {{1, {.value = 2, .text = markup}}, {std::nan(""), {}}}}}});
  const std::string html = read_file(output / "report.html");
  EXPECT_THAT(html, AllOf(Not(HasSubstr("<script")), Not(HasSubstr("nan")), HasSubstr("width: 25.0%"),
                          HasSubstr("left: 0.0%; right: 50.0%")));
  EXPECT_LT(html.find("<h2>Verdict"), html.find("<h2>Result"));
  EXPECT_EQ(html.rfind("<h2>"), html.find("<h2>Curves"));
}

TEST(Printing, ProgressIsPlainLinesOffATerminalAndABarOnOne) {
  PointJob job;
  std::ostringstream bar;
  job.fit({show_progress(bar, ProgressStyle::bar)});
  EXPECT_THAT(job.printed,
              AllOf(StartsWith("cpu"), Not(HasSubstr("\r")), HasSubstr("\nfinished at step 9\n")));
  EXPECT_THAT(job.printed, ContainsRegex("\nstep 4/9  loss [0-9.]+  [0-9.,]+ examples/s  [0-9]+s left\n"));
  EXPECT_THAT(job.printed,
              ContainsRegex("\nvalidation at step 3:  val_accuracy [0-9.]+  val_loss [0-9.]+\n"));
  EXPECT_THAT(bar.str(), HasSubstr("\r\x1b[K[=               ] step 1/9  loss"));
  EXPECT_THAT(bar.str(), Not(HasSubstr("\nstep")));
}

TEST(Printing, TheSummaryCountsFrozenWeightsWhichStayAsTheyAre) {
  Parameters parameters;
  const PointClassifier model{parameters.root(), 500};
  parameters.freeze("hidden");
  const Array frozen = parameters.get("hidden.weight");
  std::ostringstream printed;
  TrainerOptions options = PointJob().options;
  options.callbacks = {show_model_summary(printed, 1)};
  Trainer(options).fit(model, AdamW{}, Points(4));
  EXPECT_THAT(printed.str(), ContainsRegex("hidden +1,500 +0\nhead +1,002 +1,002\ntotal +2,502 +1,002\n"));
  EXPECT_EQ(parameters.get("hidden.weight"), frozen);
}

TEST(Printing, TheProfileHasATableAndATraceOfTheFirstSteps) {
  const TempDir dir;
  std::ostringstream table;
  const auto traced_events = [&](int steps) {
    PointJob job;
    job.options.drop_last = true;
    job.fit({profile(table, dir / "trace.json", steps)});
    return formats::JsonObject::read(dir / "trace.json").get<std::vector<formats::JsonObject>>("traceEvents");
  };
  const auto one_step = traced_events(1);
  EXPECT_EQ(traced_events(3).size(), 3 * one_step.size());
  EXPECT_EQ(one_step.at(0).get<std::string>("ph"), "X");
  EXPECT_THAT(table.str(), HasSubstr(one_step.at(0).get<std::string>("name")));
  EXPECT_THAT(table.str(), ContainsRegex(fmt::format("100.0% +{}.0  all", one_step.size())));
}

}  // namespace
}  // namespace levin::testing
