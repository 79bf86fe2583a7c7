#pragma once

#include <span>

#include "levin/report.hpp"
#include "tasks/heads/label_counts.hpp"
#include "tasks/inference/grading.hpp"
#include "tasks/tagging/tagged_file.hpp"
#include "tasks/tagging/tags.hpp"

/// An entity is right if its kind and both of its ends are, as seqeval has it.
namespace levin::tasks {

std::vector<Entities> tag_rows(const Tagger& tagger, std::span<const TaggedRow> rows);

/// The baseline: each entity of the training rows, wherever its words stand, under its commonest kind.
std::vector<Entities> look_up_entities(std::span<const TaggedRow> training, std::span<const TaggedRow> rows);

/// "precision", "recall" and "f1". The classes are `kinds`, and then any others that occur.
Evaluation score_entities(std::span<const TaggedRow> rows, std::span<const Entities> found,
                          std::vector<std::string> kinds);

/// For comparing two models.
Grade grade_entities(const TaggedRow& row, const Entities& found);

/// How many mistakes there are of each sort, and the gravest.
std::vector<ReportSection> entity_mistakes(std::span<const TaggedRow> rows, std::span<const Entities> found);

/// The confusions among the `kinds`, and the calibration.
std::vector<ReportSection> entity_pictures(std::span<const TaggedRow> rows, std::span<const Entities> found,
                                           std::span<const ClassFigures> kinds);

/// "f1" during training, from the true and predicted tags of tokens, and whether each begins a word.
class EntityF1 final : public Metric {
 public:
  explicit EntityF1(const std::vector<std::string>& tag_names) : meanings_(parse_tags(tag_names)) {}

  void update(std::span<const Array> arrays) override;
  MetricValues compute() const override { return {{"f1", hits_.f1()}}; }

 private:
  std::vector<Tag> meanings_;
  Hits hits_;
};

}  // namespace levin::tasks
