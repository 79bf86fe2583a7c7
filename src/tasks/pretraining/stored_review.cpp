#include "tasks/pretraining/stored_review.hpp"

#include "tasks/driver/stored_result.hpp"

namespace levin::tasks {
namespace stored {

void members(Members& member, PretrainingReview& review) {
  member("held_out", review.held_out);
  member("same_documents", review.same_documents);
  member("loss", review.loss);
  member("accuracy", review.accuracy);
  member("frequency_loss", review.frequency_loss);
  member("starting_loss", review.starting_loss);
}

void members(Members& member, ReviewedResult& result) {
  member("run", result.run);
  member("review", result.review);
  member("warnings", result.warnings);
}

}  // namespace stored

std::string ReviewedResult::text() const { return stored::text_of(*this); }

ReviewedResult ReviewedResult::read(const std::string& text) {
  return stored::value_of<ReviewedResult>(text);
}

}  // namespace levin::tasks
