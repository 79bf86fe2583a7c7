// Vectors that are close for texts that belong together.

#include "models/family.hpp"
#include "models/heads.hpp"
#include "models/sentence_modules.hpp"
#include "tasks/driver/default_recipe.hpp"
#include "tasks/driver/report_parts.hpp"
#include "tasks/driver/row_task.hpp"
#include "tasks/embedding/distillation.hpp"
#include "tasks/embedding/pair_examples.hpp"
#include "tasks/embedding/pair_model.hpp"
#include "tasks/embedding/scoring.hpp"
#include "tasks/inference/table_pipeline.hpp"
#include "text/tokenizer_files.hpp"

namespace levin::tasks {
namespace {

namespace fs = std::filesystem;
using models::SentenceModules;
using Pool = SentenceModules::Pool;
using Rows = std::span<const TextPair>;

constexpr int kUsualLength = 256;

bool is_plain(const SentenceModules& modules) {
  return modules.refusal.empty() && modules.stages.empty() && modules.kept_width == 0 &&
         (modules.pools_prompt || modules.prompt.empty()) &&
         (modules.pools == std::vector{Pool::mean} || modules.pools == std::vector{Pool::cls});
}

class EmbeddingTask final : public RowTask<TextPair> {
 public:
  using RowTask::RowTask;

  TaskPlan prepare(RunSettings& settings, StartingModel& start) override {
    models::SavedModel& model = start.model;
    const models::Family& family = family_of(model.config);
    earlier_ = start.modules ? *start.modules : SentenceModules();
    pool_ = earlier_.pools == std::vector{Pool::cls} ? Pool::cls : Pool::mean;
    if (!is_plain(earlier_) && !start_)
      warn(settings.options(),
           {"the model's own pooling and dense layers are left out, and it learns a plain pooling"});
    model.head = head();
    model.head.architecture = std::string(family.class_prefix) + "Model";
    // transformers' bare encoder has this layer, though no vector comes from it.
    pooler_ = take_scope(model, family.names.encoder + ".pooler");

    const bool refits = hold_out(settings, start);
    const Rows all = rows(Split::all);
    if (all.front().score.has_value() != all.back().score.has_value())
      refuse("`train` and `validation` must both have scores, or neither");
    // An encoder that has not learnt to embed has much farther to go.
    const bool embeds = are_known(start.modules);
    return {.recipe = {.epochs = epochs_for(PairExamples(all, all).size(), 32, embeds ? 30 : 150, 1,
                                            embeds ? 4 : 20),
                       .batch_size = 32,
                       .sequence_length = earlier_.max_length > 0 ? earlier_.max_length : kUsualLength,
                       .learning_rate = default_learning_rate(model.config) * (embeds ? 0.5 : 1)},
            .monitor =
                has_scores() ? Monitor{"val_spearman", Goal::maximize} : Monitor{"val_loss", Goal::minimize},
            .refits = refits};
  }

  void on_resolved(const models::SavedModel& start, const TrainingOptions& training) override {
    if (training.trainer.batch_size < 2)
      refuse("rows learn from each other, so `recipe.batch_size` must be at least 2");
    start_ = start;
    start_->modules = is_plain(earlier_) ? modules_for(start) : nullptr;
  }

  std::unique_ptr<TaskDataset> dataset(Split split, const models::SavedModel& start) override {
    const PairExamples pairs(rows(split), rows(Split::all));
    const std::shared_ptr modules = modules_for(start);
    const Tokenizer tokenizer = modules->lower_case
                                    ? text::with_lower_case(start.tokenizer)
                                          .with_special_tokens(start.tokenizer.reads_special_tokens())
                                    : start.tokenizer;
    return std::make_unique<MadeDataset>(pairs.size(), [=](std::int64_t index) {
      return encode_pair(pairs[index], modules->prompt, tokenizer, modules->max_length);
    });
  }

  Model build(Parameters& parameters, const models::Config& config) const override {
    return {PairModel(parameters.root(), config, pool_ == Pool::cls ? Pooling::cls : Pooling::mean)};
  }

  void finish_model(models::SavedModel& model) const override {
    model.weights.insert(pooler_.begin(), pooler_.end());
    model.modules = modules_for(model);
  }

  Purpose purpose() const override {
    return {"Embedding model",
            fmt::format("This model turns a text into a vector, for search or for grouping. It has learnt to "
                        "give close vectors to the texts of a row, in the columns {}{}.",
                        named(std::span(head().text_columns).first(2)),
                        has_scores() ? fmt::format(R"(, as far as "{}" is high)", head().label_column) : "")};
  }

  Assessment assess(const TunedModels& models) const override {
    const auto score = [&](const models::SavedModel& model) {
      return score_pairs(Embedder(model, {}, models.inference), rows(Split::validation));
    };
    auto [evaluation, mistakes] = score(models.validated);
    evaluation.warnings.clear();  // They were given before training.
    const Baseline baseline{.method = "The encoder before training",
                            .metrics = score(start_.value()).evaluation.metrics};
    return conclude(evaluation, baseline,
                    {has_scores() ? "Spearman's correlation" : "Mean reciprocal rank",
                     "Use the encoder as it was, or add rows that it gets wrong"},
                    {mistakes});
  }

 private:
  std::vector<TextPair> read(const Source& source, Reading& reading) const override {
    return read_pairs(source, reading);
  }
  Text key_text(const TextPair& pair) const override { return {pair.texts.front()}; }
  bool has_scores() const { return rows(Split::all).front().score.has_value(); }

  std::shared_ptr<const SentenceModules> modules_for(const models::SavedModel& model) const {
    return SentenceModules::for_pooling(pool_, model.config.width, model.head.sequence_length, earlier_);
  }

  SentenceModules earlier_;
  Pool pool_ = Pool::mean;
  NamedArrays pooler_;
  std::optional<models::SavedModel> start_;
};

class EmbeddingPipeline final : public PipelineOf<Embedder> {
 public:
  EmbeddingPipeline(const models::SavedModel& model, const InferenceOptions& options)
      : PipelineOf(Embedder(model, {}, options)) {}

  std::size_t texts_in_a_row() const override { return 0; }

 private:
  Evaluation score(std::span<const fs::path> tables, const TableFormat& format,
                   const CallOptions& /*call*/) const override {
    return evaluate_files(tables, format, model().head(), read_pairs,
                          [&](Rows pairs) { return score_pairs(model(), pairs).evaluation; });
  }

  // A vector is no prediction, so this job must be asked for by name.
  std::vector<JobAnswer> compute(std::span<const Text> texts, const CallOptions& call) const override {
    if (call.job.empty()) {
      refuse(
          "the model has no head that classifies or scores a text; `levin embed` gives its vectors, and "
          "`levin finetune` trains a head. With `labels`, it chooses among those names");
    }
    expect_no_top(call, "gives a vector");
    return job_answers(model()(texts, call), [](const TextVector& vector) {
      return JsonValue::object({{"vector", vector.values}});
    });
  }

  void with_rows(const fs::path& table, const TableFormat& format,
                 const std::function<void(TextRows&)>& use) const override {
    TextRows rows = rows_of_texts(table, format);
    use(rows);
  }
};

// One that kept its masked-word head is evaluated on running text.
bool claims(const models::SavedModel& model) {
  return are_known(model.modules) && !model.weights.contains(family_of(model.config).names.word_bias);
}

}  // namespace

JobKind embedding_job() {
  return {{"embedding"},    open_pipeline<EmbeddingPipeline>,
          claims,           create_task<EmbeddingTask>,
          holds_only_pairs, nullptr,
          distill_embedder};
}

}  // namespace levin::tasks
