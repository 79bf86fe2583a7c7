#include <algorithm>
#include <cmath>

#include "core/checksum.hpp"
#include "core/fail.hpp"
#include "core/files.hpp"
#include "core/number_text.hpp"
#include "levin/files.hpp"
#include "levin/models/files.hpp"
#include "levin/stored_run.hpp"
#include "models/folder_files.hpp"
#include "tasks/distillation/folder.hpp"
#include "tasks/distillation/report.hpp"
#include "tasks/distillation/students.hpp"
#include "tasks/distillation/targets.hpp"
#include "tasks/distillation/training.hpp"
#include "tasks/distillation/transfer_rows.hpp"
#include "tasks/driver/report_parts.hpp"
#include "tasks/inference/jobs.hpp"

namespace levin::tasks {
namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;

constexpr const char* kTeacher = "teacher";
constexpr double kLeastScore = 0.25;

void expect_options(const DistillOptions& options) {
  if (options.inputs.empty()) refuse("give `inputs`: texts like those that the student will get");
  if (options.trainer.output.empty()) refuse("give `output`: a folder for the student");
  if (!(options.max_loss >= 0 && options.max_loss <= 1))
    refuse("`max_loss` is from 0 to 1, such as 0.01 for one point, and not {}", options.max_loss);
  if (options.epochs && !(*options.epochs > 0 && *options.epochs <= 1000))
    refuse("`epochs` must be above 0 and at most 1000, not {}", *options.epochs);
  if (options.trainer.workers != nullptr && options.trainer.workers->size() > 1)
    refuse("distilling runs in one process");
}

std::unique_ptr<DistillationTask> task_of(const LoadedModel& teacher) {
  const auto kind =
      std::ranges::find_if(job_kinds(), [&](const JobKind& each) { return each.is_named(teacher.task()); });
  if (kind->create_distillation == nullptr) {
    refuse("the model is for {}, and a teacher must classify, score, tag, embed or rerank texts",
           teacher.task());
  }
  return kind->create_distillation(teacher);
}

// The best of a few passes over some texts. The first also compiles.
double texts_per_second(const LoadedModel& model, std::span<const Text> texts) {
  constexpr Seconds kEnough(0.3);
  constexpr std::size_t kMostBytes = 20'000;
  texts = first_of(texts, kMostBytes);
  const Pipeline& pipeline = model.pipeline(model.task());
  Seconds best = Seconds::max();
  const auto start = Clock::now();
  for (int pass = 0; pass < 3 || Clock::now() - start < kEnough; ++pass) {
    const auto before = Clock::now();
    pipeline.answer(texts, {.job = model.task()});
    best = std::min<Seconds>(best, Clock::now() - before);
  }
  return static_cast<double>(texts.size()) / best.count();
}

class Distiller {
 public:
  Distiller(const DistillOptions& options, const fs::path& teacher_folder)
      : options_(options),
        teacher_folder_(teacher_folder),
        inference_{.run = {.accelerator = options.trainer.accelerator,
                           .precision = options.trainer.precision,
                           .on_warning = [](const std::string& /*told_by_the_run*/) {}},
                   .stop = options.stop},
        teacher_(models::SavedModel::load(teacher_folder), inference_),
        task_(task_of(teacher_)),
        plans_(student_plans(*task_, options)),
        seen_(SeenRows::of_model_in(teacher_folder)),
        rows_(read_transfer_rows(*task_, options, seen_)),
        folder_(options.trainer.output, inputs(), options.trainer.start_over) {}

  Distillation run() {
    Distillation result{.held_out_rows = std::ssize(rows_.held_out),
                        .by_labels = rows_.by_labels,
                        .is_unseen = rows_.is_unseen};
    tell_of_rows();
    if (!folder_.find(kTeacher, teacher_folder_)) judge(kTeacher, teacher_, teacher_folder_);
    const MeasuredModel teacher = timed(folder_.find(kTeacher, teacher_folder_).value(), teacher_);
    if (rows_.by_labels && teacher.score < kLeastScore)
      warn(options_, {fmt::format("the teacher scores only {} by the labels, so they may not be of its task",
                                  figure(teacher.score))});
    const MeasuredModel* chosen = &teacher;
    for (const StudentPlan& plan : plans_) {
      const fs::path model_folder = folder_.run_of(plan.name) / models::kModelFolder;
      if (!folder_.find(plan.name, model_folder)) {
        const Result run = teach(plan, model_folder);
        if (!is_complete(run)) return {.status = run.status, .signal = run.signal};
      }
      remove_checkpoints(folder_.run_of(plan.name));
      const MeasuredModel found = folder_.find(plan.name, model_folder).value();
      const MeasuredModel& student = result.models.emplace_back(timed(found, open(model_folder)));
      say(verdict_line(student, teacher, rows_.by_labels));
      if (student.loss.value <= options_.max_loss || !options_.student.empty()) {
        chosen = &student;
        break;
      }
    }
    result.chosen = chosen->name;
    result.model_folder = folder_.model();
    write_seen_rows(options_.trainer.output, chosen != &teacher);
    folder_.choose(chosen->folder);
    if (chosen->loss.value > options_.max_loss) warn(options_, {"the student loses more than `max_loss`"});
    result.models.push_back(teacher);
    result.summary = summary_of(result, options_);
    write_page(folder_.report(), "Distillation", report_sections(result, options_));
    remove_targets(folder_.targets());
    return result;
  }

 private:
  DistillationFolder::Inputs inputs() const {
    return {{"teacher's weights or settings", models::fingerprint_of_files(teacher_folder_)},
            {"texts", to_hex(fingerprint_of(rows_.training) ^ 3 * fingerprint_of(rows_.held_out))},
            {"labels", to_hex(task_->fingerprint_of_labels())},
            {"epochs or seed", fmt::format("{} {}", options_.epochs.value_or(0), options_.trainer.seed)}};
  }

  void tell_of_rows() const {
    constexpr std::size_t kFewRows = 100;
    say(fmt::format("{} held out, to measure on", counted(std::ssize(rows_.held_out), "row")));
    if (!rows_.is_unseen) {
      warn(options_,
           {"the teacher has trained on nearly all of these texts, and so has an advantage where students "
            "are measured. Add texts that it has not seen to `inputs`; they need no labels"});
    } else if (rows_.held_out.size() < kFewRows) {
      warn(options_,
           {"so few texts teach a student little, and measure it only roughly. A few thousand serve best"});
    }
  }

  Seconds time_left() const { return options_.trainer.max_time - (Clock::now() - started_); }
  bool has_time() const { return options_.trainer.max_time <= Seconds(0) || time_left() > Seconds(0); }

  // On the CPU, int8 halves the teacher's time, and its errors are far smaller than any student's.
  InferenceOptions teaching() const {
    InferenceOptions options = inference_;
    options.batch_size = 256;
    if (!options.run.precision && teacher_.own().info().accelerator == AcceleratorKind::cpu)
      options.run.precision = precision_named("int8");
    return options;
  }

  // Gives false at the time limit.
  bool prepare_lessons() {
    if (lessons_) return true;
    LessonTexts texts = lesson_texts(*task_, rows_, options_.trainer.seed);
    say(fmt::format("The teacher answers {} of yours, and {} more that are made from them",
                    counted(static_cast<std::int64_t>(texts.own), "text"),
                    format_count(static_cast<std::int64_t>(texts.texts.size() - texts.own))));
    auto targets = teachers_targets([&] { return task_->open_teacher(teaching()); }, texts.texts,
                                    folder_.targets(), options_, [&] { return has_time(); });
    if (!targets) return false;
    task_->study(*targets);
    lessons_ = Lessons{std::move(texts), *std::move(targets)};
    return true;
  }

  Result teach(const StudentPlan& plan, const fs::path& model_folder) {
    if (!prepare_lessons()) return {.status = Status::time_limit};
    say("Training the student " + plan.name);
    TrainerOptions trainer = options_.trainer;
    trainer.output = folder_.run_of(plan.name);
    trainer.start_over = false;  // The folder has seen to that.
    trainer.record = {.title = kStudentTitle + plan.name, .files = {models::kModelFolder, kSeenRowsFile}};
    // Each call gets somewhere, however little is left.
    if (trainer.max_time > Seconds(0))
      trainer.max_time = std::max<Seconds>(time_left(), std::chrono::microseconds(1));
    Student student = starting_student(plan, *task_);
    Result run = train_student(student, *task_, *lessons_, trainer, options_.epochs, teaching());
    if (!is_complete(run)) return run;

    task_->finish(student, rows_);
    write_seen_rows(trainer.output, true);
    models::replace_model(model_folder, [&](const fs::path& draft) {
      models::write_model(student.model, draft);
      limit_access_like(draft, teacher_.saved());
    });
    judge(plan.name, open(model_folder), model_folder);
    return run;
  }

  LoadedModel open(const fs::path& folder) const {
    return LoadedModel(models::SavedModel::map(folder), inference_);
  }

  void judge(const std::string& name, const LoadedModel& model, const fs::path& folder) {
    const Verdict verdict = task_->judge(model, rows_);
    folder_.add({.name = name,
                 .folder = folder,
                 .score = verdict.teacher_score - verdict.loss.value,
                 .loss = &model == &teacher_ ? Estimate{verdict.loss.metric} : verdict.loss,
                 .agreement = verdict.agreement});
  }

  // Speeds are not stored, since an earlier call may have had other hardware.
  MeasuredModel timed(MeasuredModel measured, const LoadedModel& model) const {
    measured.texts_per_second = texts_per_second(model, inputs_of(*task_, rows_.held_out));
    for (const fs::path& file : models::model_files(measured.folder)) {
      std::error_code no_file;
      const std::uintmax_t size = fs::file_size(file, no_file);
      if (!no_file) measured.bytes += static_cast<std::int64_t>(size);
    }
    return measured;
  }

  // A student agrees with its teacher on the texts that it has learnt, which would flatter it in `evaluate`.
  void write_seen_rows(const fs::path& run, bool is_student) const {
    SeenRowsRecord record{.before = seen_, .after = seen_};
    std::vector<std::uint64_t> hashes;
    if (is_student) std::ranges::transform(rows_.training, std::back_inserter(hashes), row_hash);
    record.after.add(SeenRows(std::move(hashes)));
    std::vector<fs::path> sources = options_.inputs;
    if (fs::path file = find_seen_rows_file(teacher_folder_); !file.empty())
      sources.push_back(std::move(file));
    record.write(run, sources);
  }

  void say(const std::string& line) const {
    if (options_.on_message) options_.on_message(line);
  }

  const DistillOptions& options_;
  Clock::time_point started_ = Clock::now();
  fs::path teacher_folder_;
  InferenceOptions inference_;
  LoadedModel teacher_;
  std::unique_ptr<DistillationTask> task_;
  std::vector<StudentPlan> plans_;
  SeenRows seen_;
  TransferRows rows_;
  DistillationFolder folder_;
  std::optional<Lessons> lessons_;
};

}  // namespace

Distillation distill(const DistillOptions& options) {
  expect_options(options);
  const fs::path teacher = models::find_model(options.model, options.download, models::ModelUse::encoder);
  DistillationFolder::expect_outside(options.trainer.output, teacher, kTeacher);
  if (is_present(options.student))
    DistillationFolder::expect_outside(options.trainer.output, options.student,
                                       "model that the student starts from");
  DistillationFolder::expect_usable(options.trainer.output);
  return Distiller(options, teacher).run();
}

}  // namespace levin::tasks
