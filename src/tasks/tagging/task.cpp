// The entities in a text.

#include <cmath>

#include "formats/cells.hpp"
#include "models/family.hpp"
#include "models/heads.hpp"
#include "tasks/driver/default_recipe.hpp"
#include "tasks/driver/report_parts.hpp"
#include "tasks/driver/row_task.hpp"
#include "tasks/inference/table_pipeline.hpp"
#include "tasks/spans/token_model.hpp"
#include "tasks/tagging/distillation.hpp"
#include "tasks/tagging/scoring.hpp"

namespace levin::tasks {
namespace {

namespace fs = std::filesystem;
using Rows = std::span<const TaggedRow>;

constexpr std::int32_t kNoTag = -1;

struct TaggingModel {
  TokenModel model;
  std::vector<std::string> tags;

  // Only a word's first token is read in the end. The others learn a little too, for tools that read them
  // all.
  Loss loss(Step& step, const Batch& batch) const {
    constexpr double kWeightWithinWord = 0.25;
    const Tensor logits = model.forward(step, batch);
    step.track("entities", EntityF1(tags), {batch["tag"], argmax(logits), batch["begins_word"]});
    const Tensor weights = where(batch["tag"] < 0, 0.0, where(batch["begins_word"], 1.0, kWeightWithinWord));
    return mean(cross_entropy(logits, batch["tag"]), weights);
  }
};

/// The tag of each token of a row, as `tag_names` numbers them. A word belongs to the entity that it
/// overlaps.
struct TokenTags {
  TokenTags(const TaggedRow& row, const WindowedText& text, const Labels& kinds)
      : tags(text.tokens.size()), begins_word(text.tokens.size()) {
    const Entity* before = nullptr;
    for (const Word& word : text.words) {
      begins_word[word.first_token] = true;
      const auto entity = std::ranges::upper_bound(row.entities, word.start, {}, &Entity::end);
      const auto kind =
          entity != row.entities.end() && entity->start < word.end ? kinds.find(entity->label) : std::nullopt;
      if (!kind) continue;
      std::fill(tags.begin() + word.first_token, tags.begin() + word.end_token, 2 * *kind + 2);
      if (std::exchange(before, &*entity) != &*entity) --tags[word.first_token];
    }
  }

  Example example_in(const Window& window) const {
    Example example = window.example;
    std::vector<std::int32_t> own(example.tokens.at("input_ids").size(), kNoTag);
    std::vector<bool> begins(own.size());
    std::copy_n(tags.begin() + window.first, window.count, own.begin() + window.offset);
    std::copy_n(begins_word.begin() + window.first, window.count, begins.begin() + window.offset);
    example.tokens["tag"] = own;
    example.tokens["begins_word"] = begins;
    return example;
  }

  std::vector<std::int32_t> tags;
  std::vector<bool> begins_word;
};

class Tagging final : public RowTask<TaggedRow> {
 public:
  using RowTask::RowTask;

  TaskPlan prepare(RunSettings& settings, StartingModel& start) override {
    models::SavedModel& model = start.model;
    const models::Family& family = family_of(model.config);
    head_scope_ = family.names.token_classifier;
    width_ = model.config.width;
    earlier_tags_ = Tagger::accepts(model) ? labelled_head(model, head_scope_).labels : formats::Cells();
    earlier_head_ = take_scope(model, head_scope_);
    model.head = head();
    model.head.labels = tag_names(head().labels);
    model.head.architecture = family.architecture("TokenClassification");
    head_dropout_ = settings.resolve(decision::kHeadDropout, settings.options().recipe.dropout, 0.1);

    const bool refits = hold_out(settings, start);
    const std::int64_t count = std::ssize(rows(Split::all));
    return {.recipe = {.epochs = epochs_for(count, 16, 240, 2, 20),
                       .batch_size = 16,
                       .sequence_length = 256,
                       .learning_rate = high_learning_rate(model.config)},
            .monitor = {"val_f1", Goal::maximize},
            .new_head = head_scope_,
            .head_rate_factor = 30,
            .has_initial_head = true,
            .refits = refits};
  }

  std::unique_ptr<TaskDataset> dataset(Split split, const models::SavedModel& start) override {
    const Labels kinds(head().labels);
    std::vector<EncodedText> examples;
    std::vector<double> counts(start.head.labels.size(), 1);
    for (const TaggedRow& row : rows(split)) {
      const WindowedText text(row.text, start.tokenizer, tagging_windows(start.head.sequence_length));
      const TokenTags tags(row, text, kinds);
      for (const Window& window : text.windows) examples.push_back({tags.example_in(window)});
      for (const std::int32_t tag : tags.tags) ++counts[tag];
    }
    if (split == Split::train) tag_counts_ = counts;
    return std::make_unique<MadeDataset>(std::move(examples));
  }

  Model build(Parameters& parameters, const models::Config& config) const override {
    const std::vector<std::string> tags = tag_names(head().labels);
    TaggingModel model{{parameters.root(), config, head_scope_, static_cast<int>(tags.size()), head_dropout_},
                       tags};
    return {std::move(model)};
  }

  // Most words are outside any entity, which the bias knows from the start. A tag that the model had keeps
  // its row.
  NamedArrays initial_head(Split /*split*/) override {
    const std::vector<std::string> tags = tag_names(head().labels);
    const Labels earlier(earlier_tags_);
    std::vector<float> weights(tags.size() * width_);
    std::vector<float> biases;
    for (std::size_t id = 0; id < tags.size(); ++id) {
      biases.push_back(static_cast<float>(std::log(tag_counts_[id] / tag_counts_[0])));
      const std::optional<int> same = earlier.find(tags[id]);
      if (!same) continue;
      biases.back() = earlier_head_.at(head_scope_ + ".bias").values<float>()[*same];
      const std::span all = earlier_head_.at(head_scope_ + ".weight").values<float>();
      if (all.size() != earlier_tags_.size() * width_)
        refuse("the model's tensor {}.weight has a wrong shape", head_scope_);
      std::ranges::copy(all.subspan(*same * width_, width_), std::span(weights).subspan(id * width_).begin());
    }
    const Shape shape{std::ssize(tags), static_cast<std::int64_t>(width_)};
    return {{head_scope_ + ".weight", Array(weights, shape)}, {head_scope_ + ".bias", biases}};
  }

  Purpose purpose() const override {
    return {"Entity tagger",
            fmt::format("This model reads {}, and marks the words that name an entity. It knows {}.",
                        text_in(head().text_columns), some_named(head().labels, "kind", "kinds"))};
  }

  Assessment assess(const TunedModels& models) const override {
    const Rows validation = rows(Split::validation);
    const std::vector<Entities> found = tag_rows(Tagger(models.validated, models.inference), validation);
    Evaluation evaluation = score_entities(validation, found, head().labels);
    evaluation.warnings = warn_of_unpredicted(evaluation.classes);
    const Baseline baseline{
        .method = "Looking up the training rows' entities",
        .metrics = score_entities(validation, look_up_entities(rows(Split::train), validation), {}).metrics};

    std::vector<std::int64_t> counts;
    for (const ClassFigures& kind : evaluation.classes) {
      std::int64_t& count = counts.emplace_back();
      for (const TaggedRow& row : rows(Split::train))
        count += std::ranges::count(row.entities, kind.name, &Entity::label);
    }
    std::vector<ReportSection> sections = entity_mistakes(validation, found);
    std::ranges::move(entity_pictures(validation, found, evaluation.classes), std::back_inserter(sections));
    sections.push_back(figures_by_class("Kinds of entity", {"kind", "in training", "in validation"},
                                        evaluation.classes, counts));
    return conclude(
        evaluation, baseline,
        {"F1 of whole entities",
         "Add rows, or start from an encoder that keeps capitals or tags such entities already (`model`)"},
        sections);
  }

 private:
  std::vector<TaggedRow> read(const Source& source, Reading& reading) const override {
    return read_tagged(source, reading);
  }
  Text key_text(const TaggedRow& row) const override { return {row.text}; }

  std::string head_scope_;
  std::size_t width_ = 0;
  double head_dropout_ = 0;
  std::vector<std::string> earlier_tags_;  // Of the model that the run starts from.
  NamedArrays earlier_head_;
  std::vector<double> tag_counts_;  // Over the tokens to train on.
};

JsonValue to_json(const Entities& entities) {
  JsonValue list = JsonValue::array();
  for (const auto& [label, text, start, end, score] : entities) {
    list.push(JsonValue::object({{"label", label},
                                 {"text", text},
                                 {"start", start},
                                 {"end", end},
                                 {"score", JsonValue::score(score)}}));
  }
  return JsonValue::object({{"entities", std::move(list)}});
}

class TaggingPipeline final : public PipelineOf<Tagger> {
 public:
  using PipelineOf::PipelineOf;

  std::size_t texts_in_a_row() const override { return 1; }

  // A file of words, such as CoNLL, is no table of texts.
  void predict(const fs::path& table, const LineSink& sink, const TableFormat& format,
               const CallOptions& call) const override {
    answer({}, call);
    const auto sentences =
        read_sentences({.path = table, .format = format, .split = formats::DataSplit::unknown});
    if (!sentences) return TablePipeline::predict(table, sink, format, call);
    if (!call.kept_columns.empty())
      refuse("`kept_columns` is for a table of texts, and {} has words", table.string());
    for (const Entities& entities : tag_rows(model(), *sentences)) sink(to_json(entities).text() + '\n');
  }

  void write_predictions(const fs::path& table, const fs::path& output, const TableFormat& format,
                         const CallOptions& call) const override {
    if (read_sentences({.path = table, .format = format, .split = formats::DataSplit::unknown}))
      refuse(
          "{} has words, and not a text in each row, so its entities fit no table; take them as JSON Lines",
          table.string());
    TablePipeline::write_predictions(table, output, format, call);
  }

 private:
  std::vector<JobAnswer> compute(std::span<const Text> texts, const CallOptions& call) const override {
    expect_no_top(call, "finds entities");
    return job_answers(model()(texts, call), [](const Entities& entities) { return to_json(entities); });
  }

  Evaluation score(std::span<const fs::path> files, const TableFormat& format,
                   const CallOptions& /*call*/) const override {
    models::HeadInfo trained = model().head();
    trained.labels = kinds_of(trained.labels);
    return evaluate_files(files, format, trained, read_tagged, [&](Rows rows) {
      return score_entities(rows, tag_rows(model(), rows), trained.labels);
    });
  }

  std::optional<AnswerLayout> answer_layout(const CallOptions& /*call*/) const override {
    const auto cells_of = [](const JsonValue& answer) {
      return formats::Cells{answer.at("entities").text()};
    };
    return AnswerLayout{{{"entities", R"([{"label": "", "text": "", "start": 0, "end": 0, "score": 0.5}])"}},
                        cells_of};
  }

  void with_rows(const fs::path& table, const TableFormat& format,
                 const std::function<void(TextRows&)>& use) const override {
    TextRows rows = rows_to_tag(table, format, model().head());
    use(rows);
  }
};

void grade(const Pipeline& pipeline, Grading& grading) {
  grading.source.trained.labels = kinds_of(grading.source.trained.labels);
  grading.run("f1", read_tagged, [&](Rows rows) {
    std::vector<Grade> grades;
    std::ranges::transform(rows, tag_rows(static_cast<const Tagger&>(pipeline.model()), rows),
                           std::back_inserter(grades), grade_entities);
    return grades;
  });
}

}  // namespace

JobKind tagging_job() {
  return {
      {"tagging"},   open_pipeline<TaggingPipeline>, Tagger::accepts, create_task<Tagging>, is_tagged, grade,
      distill_tagger};
}

}  // namespace levin::tasks
