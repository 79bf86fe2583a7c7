#pragma once

#include <string>
#include <vector>

#include "levin/tasks/distillation.hpp"
#include "tasks/distillation/task.hpp"

/// The students that a teacher can have, and the weights that each starts from.
namespace levin::tasks {

struct StudentPlan {
  std::string name;  ///< It is also that of its folder.
  int layers = 0;    ///< Of the teacher's. With none, and no `model`, it is static.
  int inner_width = 0;
  std::optional<models::SavedModel> model;
};

/// The one that the options name, or else those to try, from the fastest up.
std::vector<StudentPlan> student_plans(const DistillationTask& task, const DistillOptions& options);

Student starting_student(const StudentPlan& plan, const DistillationTask& task);

}  // namespace levin::tasks
