#include "tasks/driver/finetune_result.hpp"

#include "tasks/driver/stored_result.hpp"

namespace levin::tasks {
namespace stored {

void members(Members& member, ClassFigures& figures) {
  member("name", figures.name);
  member("examples", figures.examples);
  member("precision", figures.precision);
  member("recall", figures.recall);
  member("f1", figures.f1);
}

void members(Members& member, Estimate& estimate) {
  member("metric", estimate.metric);
  member("value", estimate.value);
  member("low", estimate.low);
  member("high", estimate.high);
}

void members(Members& member, Evaluation& evaluation) {
  member("metrics", evaluation.metrics);
  member("examples", evaluation.examples);
  member("truncated", evaluation.truncated);
  member("skipped", evaluation.skipped);
  member("classes", evaluation.classes);
  member("confusion", evaluation.confusion);
  member("warnings", evaluation.warnings);
  member("seen", evaluation.seen);
  member("held_out", evaluation.held_out);
  member("estimate", evaluation.estimate);
}

void members(Members& member, Trial& trial) {
  member("learning_rate", trial.learning_rate);
  member("best", trial.best);
  member("kept", trial.kept);
}

void members(Members& member, Baseline& baseline) {
  member("label", baseline.label);
  member("accuracy", baseline.accuracy);
  member("value", baseline.value);
  member("loss", baseline.loss);
  member("method", baseline.method);
  member("metrics", baseline.metrics);
  member("word_accuracy", baseline.word_accuracy);
}

void members(Members& member, Chosen& chosen) {
  member("model", chosen.model);
  member("sequence_length", chosen.sequence_length);
  member("reason", chosen.reason);
}

void members(Members& member, FinetuneResult& result) {
  member("run", result.run);
  member("metric", result.metric);
  member("validation", result.validation);
  member("search", result.search);
  member("truncated", result.truncated);
  member("skipped", result.skipped);
  member("baseline", result.baseline);
  member("refit", result.refit);
  member("summary", result.summary);
  member("chosen", result.chosen);
}

}  // namespace stored

std::string result_text(const FinetuneResult& result) { return stored::text_of(result); }

FinetuneResult read_finetune_result(const std::string& text) {
  return stored::value_of<FinetuneResult>(text);
}

}  // namespace levin::tasks
