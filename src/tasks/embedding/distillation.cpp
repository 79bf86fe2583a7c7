#include "tasks/embedding/distillation.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/checksum.hpp"
#include "core/random.hpp"
#include "formats/cells.hpp"
#include "levin/losses.hpp"
#include "models/family.hpp"
#include "models/heads.hpp"
#include "models/mean_head.hpp"
#include "models/sentence_modules.hpp"
#include "tasks/distillation/input_files.hpp"
#include "tasks/distillation/transfer_rows.hpp"
#include "tasks/embedding/pair_table.hpp"
#include "tasks/heads/dot_products.hpp"
#include "tasks/inference/text_batches.hpp"
#include "text/tokenizer_files.hpp"

namespace levin::tasks {
namespace {

using models::SentenceModules;

constexpr const char* kVector = "vector";
constexpr const char* kProjection = "projection";

struct Learner {
  DistillationTask::States states;
  Tensor projection;  // For a student of another width than the teacher's vectors.
  bool normalizes;
  double variance;

  Loss loss(Step& step, const Batch& batch) const {
    Tensor x = batch.mean_over_tokens(states(step, batch));
    if (projection.defined()) x = linear(x, projection);
    if (normalizes) x = x / sqrt(expand_dims(sum(square(x), 1), 1) + 1e-12);
    return mean(mse_loss(x, batch[kVector])) * (1 / variance);
  }
};

/// A student gives the teacher's own vectors, so that it can search those that the teacher has made.
class EmbedderDistillation final : public DistillationTask {
 public:
  explicit EmbedderDistillation(const LoadedModel& teacher)
      : DistillationTask(teacher), embedder_(teacher.embedder()) {
    models::SavedModel& model = body();
    remove_mean_head(model);
    model.weights = take_scope(model, family_of(model.config).names.encoder);
    std::set<std::string> prompts{embedder_.modules().prompt};
    for (const auto& [name, prompt] : embedder_.modules().prompts) prompts.insert(prompt);
    if (const std::string prompt = undeclared_prompt(teacher.saved()); !prompt.empty())
      prompts.insert({prompt, "passage: "});
    prompts_.assign(prompts.begin(), prompts.end());
  }

  void read(const Source& source, Reading& reading, const RowSink& add) override {
    if (!has_pairs(source)) {
      TextRows rows = rows_of_texts(source.path, source.format, std::nullopt, RowUse::transfer);
      return read_all(rows, reading, [&](Text text, const formats::Row& /*row*/) { add(std::move(text)); });
    }
    Source lenient{.path = source.path, .format = source.format};
    lenient.format.skip_bad_rows = true;
    for (const TextPair& pair : read_pairs(lenient, reading)) {
      if (pair.score) scores_.try_emplace(row_hash(input_of(pair)), *pair.score);
      add(input_of(pair));
      for (const std::string& text : std::span(pair.texts).subspan(2)) add({text});
      for (const std::string& text : pair.more_positives) add({text});
    }
  }

  bool has_label(const Text& row) const override {
    return !scores_.empty() && scores_.contains(row_hash(row));
  }

  std::uint64_t fingerprint_of_labels() const override {
    Checksum sum;
    for (const auto& [hash, score] : scores_) sum.add(fmt::format("{} {}\n", hash, score));
    return sum.value();
  }

  bool splits_pairs() const override { return true; }
  std::int64_t target_size(std::int64_t /*tokens*/) const override { return embedder_.width(); }
  int static_width() const override { return static_cast<int>(embedder_.width()); }

  Teacher open_teacher(const InferenceOptions& options) const override {
    return [this, embedder = std::make_shared<Embedder>(teacher().saved(), EmbeddingOptions(), options)](
               std::span<const Text> texts) {
      std::vector<Array> targets(texts.size());
      for (const std::string& prompt : prompts_) {
        std::vector<Text> some;
        std::ranges::copy_if(texts, std::back_inserter(some),
                             [&](const Text& text) { return prompt_for(text) == prompt; });
        const std::vector<TextVector> vectors = (*embedder)(some, {.prompt = prompt});
        for (std::size_t i = 0, next = 0; i < texts.size(); ++i) {
          if (prompt_for(texts[i]) == prompt) targets[i] = vectors[next++].values;
        }
      }
      return targets;
    };
  }

  void study(std::span<const Array> targets) override {
    variance_ = Spread(targets, 0, embedder_.width()).variance;
  }

  void adopt(Student& student) const override {
    models::SavedModel& model = student.model;
    model.head = head_for(model, "Model");
    if (embedder_.modules().lower_case)
      model.tokenizer = text::with_lower_case(model.tokenizer).with_special_tokens();
  }

  Model network(const Scope& root, const models::Config& config, const Student& /*student*/,
                States states) const override {
    Learner learner{std::move(states), {}, embedder_.modules().normalizes, variance_};
    if (config.width != embedder_.width())
      learner.projection =
          root.parameter(kProjection, {embedder_.width(), config.width}, Init::truncated_normal(0.02));
    return {std::move(learner)};
  }

  Example example(const Text& text, const Array& targets, const models::SavedModel& student) const override {
    Example example =
        encode({prompt_for(text) + text.first}, student.tokenizer, student.head.sequence_length).example;
    example.values[kVector] = targets;
    return example;
  }

  void finish(Student& student, const TransferRows& /*rows*/) override {
    models::SavedModel& model = student.model;
    const auto projection = model.weights.extract(kProjection);
    const SentenceModules& own =
        are_known(teacher().saved().modules) ? *teacher().saved().modules : embedder_.modules();
    model.modules = SentenceModules::for_student(model.config.width, model.head.sequence_length, own,
                                                 projection ? projection.mapped() : Array());
  }

  Verdict judge(const LoadedModel& student, const TransferRows& rows) override {
    if (teachers_.empty()) choose_pairs(rows);
    std::vector<float> truths;
    for (std::size_t i = 0; rows.by_labels && i < rows.held_out.size(); ++i)
      truths.push_back(static_cast<float>(scores_.at(row_hash(rows.held_out[i]))));
    return verdict_of_ranks(truths, teachers_,
                            &student == &teacher() ? teachers_ : similarities(student.embedder()(texts_)));
  }

 private:
  static bool has_pairs(const Source& source) {
    if (!source.format.text_columns.empty()) return source.format.text_columns.size() > 1;
    if (!source.format.label_column.empty() || !pair_columns_in(source).empty()) return true;
    try {
      return holds_only_pairs({.path = source.path, .format = source.format, .is_sample = true});
    } catch (const InputError&) {
      return false;
    }
  }

  const std::string& prompt_for(const Text& text) const {
    return prompts_[checksum(text.first) % prompts_.size()];
  }

  // Without labels, each text is paired with its nearest, which is what a search turns on, and with any
  // other.
  void choose_pairs(const TransferRows& rows) {
    if (!rows.by_labels) texts_ = inputs_of(*this, rows.held_out);
    for (std::size_t i = 0; rows.by_labels && i < rows.held_out.size(); ++i) {
      pairs_.emplace_back(texts_.size(), texts_.size() + 1);
      texts_.insert(texts_.end(), {{rows.held_out[i].first}, {*rows.held_out[i].second}});
    }
    const std::vector<TextVector> vectors = embedder_(texts_);
    if (!rows.by_labels) {
      Matrix matrix(vectors.size(), embedder_.width());
      for (std::size_t i = 0; i < vectors.size(); ++i)
        std::ranges::copy(vectors[i].values, matrix[i].begin());
      matrix.normalize();
      const auto add_pairs = [&](std::size_t text, std::span<const float> products) {
        std::vector<float> others(products.begin(), products.end());
        others[text] = -2;
        pairs_.emplace_back(text, std::ranges::max_element(others) - others.begin());
        pairs_.emplace_back(text, (text + 1) % others.size());
      };
      dot_products(matrix, matrix, quiet_options().run.accelerator.threads, quiet_options().stop, add_pairs);
    }
    teachers_ = similarities(vectors);
  }

  std::vector<float> similarities(const std::vector<TextVector>& vectors) const {
    std::vector<float> values;
    values.reserve(pairs_.size());
    for (const auto& [first, second] : pairs_)
      values.push_back(
          static_cast<float>(embedder_.similarity(vectors[first].values, vectors[second].values)));
    return values;
  }

  const Embedder& embedder_;
  std::vector<std::string> prompts_;
  std::map<std::uint64_t, double> scores_;  // Of pairs, by `row_hash`.
  double variance_ = 1;

  std::vector<Text> texts_;  // The held-out ones,
  std::vector<std::pair<std::size_t, std::size_t>> pairs_;
  std::vector<float> teachers_;  // and the teacher's similarity of each pair.
};

}  // namespace

std::unique_ptr<DistillationTask> distill_embedder(const LoadedModel& teacher) {
  return std::make_unique<EmbedderDistillation>(teacher);
}

}  // namespace levin::tasks
