#pragma once

#include "levin/tasks/distillation.hpp"
#include "tasks/distillation/lesson_texts.hpp"

namespace levin::tasks {

struct Lessons : LessonTexts {
  std::vector<Array> targets;  ///< For each text.
};

/// One run, in `trainer.output`, from which it resumes. If the result is complete, `student` has the trained
/// weights. `teaching` is how the teacher is run.
Result train_student(Student& student, const DistillationTask& task, const Lessons& lessons,
                     TrainerOptions trainer, std::optional<double> epochs, const InferenceOptions& teaching);

}  // namespace levin::tasks
