#include "tasks/driver/warmup.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "core/numbers.hpp"

namespace levin::tasks {

void expect_whole_warmup(const TrainingOptions& training, std::int64_t examples) {
  const TrainerOptions& trainer = training.trainer;
  const double warmup = training.recipe.warmup.value_or(0);
  const bool resumes = !trainer.output.empty() && !trainer.start_over && read_record(trainer.output);
  if (warmup < 1 || resumes || trainer.batch_size < 1) return;
  const std::int64_t per_epoch =
      trainer.drop_last ? examples / trainer.batch_size : divide_up(examples, trainer.batch_size);
  const std::int64_t steps =
      trainer.max_steps > 0 ? trainer.max_steps : trainer.max_epochs * std::max<std::int64_t>(per_epoch, 1);
  if (warmup < static_cast<double>(steps)) return;
  refuse(
      "the warm-up (`recipe.warmup`) takes {} steps and the whole run has {}, so the rate would never reach "
      "its peak; give fewer, or a share of the run such as 0.1",
      warmup, steps);
}

}  // namespace levin::tasks
