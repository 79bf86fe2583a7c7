#pragma once

#include "tasks/distillation/task.hpp"

namespace levin::tasks {

/// What a student learns the teacher's targets for.
struct LessonTexts {
  /// The user's own come first. A text that is longer than the teacher's sequence is there in passages.
  std::vector<Text> texts;
  std::size_t own = 0;
  std::int64_t tokens = 0;
};

/// From the training rows, with more that are made of them. None is a held-out text.
LessonTexts lesson_texts(const DistillationTask& task, const TransferRows& rows, std::uint64_t seed);

}  // namespace levin::tasks
