#include "tasks/pretraining/stored_review.hpp"

#include "tasks/driver/stored_result.hpp"

namespace levin::tasks {
namespace stored {

void members(Members& member, ReviewedResult& result) {
  member("run", result.run);
  member("held_out", result.review.held_out);
  member("loss", result.review.loss);
  member("accuracy", result.review.accuracy);
  member("frequency_loss", result.review.frequency_loss);
  member("starting_loss", result.review.starting_loss);
  member("warnings", result.warnings);
}

}  // namespace stored

std::string ReviewedResult::text() const { return stored::text_of(*this); }

ReviewedResult ReviewedResult::read(const std::string& text) {
  return stored::value_of<ReviewedResult>(text);
}

}  // namespace levin::tasks
