#include "tasks/inference/row_progress.hpp"

#include <fmt/core.h>

#include "core/number_text.hpp"
#include "levin/trainer.hpp"

namespace levin::tasks {

RowProgress::RowProgress(std::ostream* stream, std::function<void(const std::string&)> say, std::string unit)
    : say_(std::move(say)), unit_(std::move(unit)) {
  if (stream != nullptr && is_terminal(*stream)) bar_.emplace(*stream);
}

void RowProgress::show(std::int64_t rows, std::optional<double> share) {
  constexpr std::chrono::seconds kLineInterval(15);
  const auto now = Clock::now();
  const bool is_due = bar_ ? !bar_->is_shown() || now - last_shown_ >= kRedrawInterval
                           : say_ && now - last_shown_ >= kLineInterval;
  if (!is_due) return;
  last_shown_ = now;

  const double seconds = Seconds(now - started_).count();
  std::string text = fmt::format("{} {} so far", format_count(rows), unit_);
  if (share > 0) text += fmt::format(", {} left", format_duration(seconds * (1 - *share) / *share));
  bar_ ? bar_->draw(share, text) : say_(text);
}

void RowProgress::clear() {
  if (bar_) bar_->clear();
}

}  // namespace levin::tasks
