// A question's answer, as a span of its context.

#include <fmt/core.h>

#include "models/family.hpp"
#include "models/heads.hpp"
#include "tasks/driver/default_recipe.hpp"
#include "tasks/driver/report_parts.hpp"
#include "tasks/driver/row_task.hpp"
#include "tasks/inference/table_pipeline.hpp"
#include "tasks/question_answering/decoding.hpp"
#include "tasks/question_answering/scoring.hpp"

namespace levin::tasks {
namespace {

namespace fs = std::filesystem;
using formats::Cells;
using Rows = std::span<const Question>;

struct SpanModel {
  TokenModel model;
  WindowF1 metric;

  // The cross entropy of the answer's first token among those of its window, and that of its last.
  Loss loss(Step& step, const Batch& batch) const {
    const Tensor raw = model.forward(step, batch);  // [rows, length, 2]
    step.track("spans", metric, {batch.positions(), raw, batch["is_end"], batch["in_context"]});
    // About their mean, logits are far from overflowing. Padding has no mean of its own.
    const Tensor centred = raw - batch.to_tokens(stop_gradient(batch.mean_over_tokens(raw)));
    const Tensor logits = where(expand_dims(batch.segments(), 2) > 0, centred, 0.0);
    const Tensor totals = maximum(batch.sum_over_tokens(exp(logits)), 1.0);
    return mean(log(totals) - batch.sum_over_tokens(logits * batch["is_end"]));
  }
};

// A window that lacks part of the answer points at its own first token.
Example example_in(const Window& window, const std::optional<TokenSpan>& answer) {
  Example example = window.example;
  const std::int64_t length = example.tokens.at("input_ids").size();
  const bool has_answer =
      answer && answer->first >= window.first && answer->last < window.first + window.count;
  const auto position = [&](std::int32_t token) -> std::size_t {
    return token - window.first + window.offset;
  };
  std::vector<float> is_end(2 * length);
  is_end[has_answer ? 2 * position(answer->first) : 0] = 1;
  is_end[has_answer ? 2 * position(answer->last) + 1 : 1] = 1;
  std::vector<bool> in_context(length);
  std::fill_n(in_context.begin() + window.offset, window.count, true);
  example.tokens["is_end"] = Array(is_end, {length, 2});
  example.tokens["in_context"] = in_context;
  return example;
}

std::optional<TokenSpan> tokens_of(const Span& span, std::span<const Token> tokens) {
  const auto first = std::ranges::upper_bound(tokens, span.start, {}, &Token::end);
  const auto end = std::ranges::lower_bound(tokens, span.end, {}, &Token::start);
  if (span.empty() || first >= end) return std::nullopt;
  return TokenSpan{static_cast<std::int32_t>(first - tokens.begin()),
                   static_cast<std::int32_t>(end - tokens.begin() - 1)};
}

// Enough for nineteen answers in twenty. To allow more than is needed only lets wrong spans in.
int answer_length_for(Rows questions, const Tokenizer& tokenizer) {
  std::vector<std::size_t> lengths;
  for (const Question& question : questions) {
    if (!question.answers.empty()) lengths.push_back(tokenizer.encode(question.answers.front()).size());
  }
  if (lengths.empty()) refuse("no question has an answer; check the column of the answers (`label_column`)");
  std::ranges::sort(lengths);
  return std::max(kUsualAnswerLength, static_cast<int>(lengths[lengths.size() * 19 / 20]));
}

class QuestionAnswering final : public RowTask<Question> {
 public:
  using RowTask::RowTask;

  TaskPlan prepare(RunSettings& settings, StartingModel& start) override {
    models::SavedModel& model = start.model;
    const models::Family& family = family_of(model.config);
    head_scope_ = family.names.span_classifier;
    knew_answers_ = QuestionAnswerer::accepts(model);
    if (!knew_answers_) take_scope(model, head_scope_);
    model.head = head();
    model.head.architecture = family.architecture("QuestionAnswering");
    model.head.answer_length = answer_length_ = answer_length_for(rows(Split::all), model.tokenizer);

    const bool refits = hold_out(settings, start);
    const std::int64_t count = std::ssize(rows(Split::all));
    return {.recipe = {.epochs =
                           knew_answers_ ? 2 : epochs_for(count, 16, 180, 2, is_tiny(model.config) ? 20 : 6),
                       .batch_size = 16,
                       .sequence_length = kUsualWindow,
                       .learning_rate = knew_answers_ ? default_learning_rate(model.config) / 2
                                                      : high_learning_rate(model.config)},
            .monitor = {"val_window_f1", Goal::maximize},
            .new_head = knew_answers_ ? "" : head_scope_,
            .head_rate_factor = 10,
            .refits = refits};
  }

  std::unique_ptr<TaskDataset> dataset(Split split, const models::SavedModel& start) override {
    std::vector<EncodedText> examples;
    for (const Question& question : rows(split)) {
      auto [context, truncated] =
          windows_of(question.text, *question.context, start.tokenizer, start.head.sequence_length);
      const std::optional<TokenSpan> answer = tokens_of(question.span, context.tokens);
      for (const Window& window : context.windows)
        examples.push_back({example_in(window, answer), std::exchange(truncated, false)});
    }
    return std::make_unique<MadeDataset>(std::move(examples));
  }

  Model build(Parameters& parameters, const models::Config& config) const override {
    SpanModel model{{parameters.root(), config, head_scope_, 2}, {answer_length_, head().allows_no_answer}};
    return {std::move(model)};
  }

  Purpose purpose() const override {
    return {
        "Question answerer",
        fmt::format(
            "This model reads a question and a passage, and marks the words of the passage that answer it{}.",
            head().allows_no_answer ? ", or says that none do" : "")};
  }

  Assessment assess(const TunedModels& models) const override {
    constexpr double kUsefulF1 = 0.5;
    const Rows validation = rows(Split::validation);
    std::vector<std::string> said_before;
    const std::vector<AnswerSpan> answers =
        answer_questions(QuestionAnswerer(models.validated, models.inference), validation, {}, said_before);
    Evaluation evaluation = score_answers(validation, answers);

    Baseline baseline{.method = "The sentence most like the question",
                      .metrics = score_answers(validation, closest_sentences(validation)).metrics};
    const MetricValues silent = score_answers(validation, std::vector<AnswerSpan>(validation.size())).metrics;
    if (silent.at("f1") > baseline.metrics.at("f1"))
      baseline = {.method = "Never answering", .metrics = silent};
    const std::string advice =
        knew_answers_
            ? "Check the answers in the report, and add rows"
            : "An encoder needs thousands of questions to learn this. Start from one that has, as with "
              "`model = distilbert/distilbert-base-cased-distilled-squad`";
    if (const double f1 = evaluation.metrics.at("f1"); f1 < kUsefulF1 && f1 > baseline.metrics.at("f1"))
      evaluation.warnings.push_back(
          fmt::format("with an F1 of {}, most answers are wrong. {}", figure(f1), advice));
    return conclude(evaluation, baseline, {"F1 of the answers' words", advice},
                    answer_mistakes(validation, answers));
  }

 private:
  std::vector<Question> read(const Source& source, Reading& reading) const override {
    return read_questions(source, reading);
  }
  Text key_text(const Question& question) const override { return {*question.context}; }

  std::string head_scope_;
  bool knew_answers_ = false;  // The model that the run starts from.
  int answer_length_ = 0;
};

class AnsweringPipeline final : public PipelineOf<QuestionAnswerer> {
 public:
  using PipelineOf::PipelineOf;

  std::size_t texts_in_a_row() const override { return 2; }

 private:
  Evaluation score(std::span<const fs::path> files, const TableFormat& format,
                   const CallOptions& call) const override {
    return evaluate_files(files, format, model().head(), read_questions, [&](Rows questions) {
      std::vector<std::string> warnings;
      Evaluation evaluation = score_answers(questions, answer_questions(model(), questions, call, warnings));
      const auto has_none = [](const Question& question) { return question.answers.empty(); };
      if (!call.allow_no_answer && !model().head().allows_no_answer &&
          std::ranges::any_of(questions, has_none))
        warnings.emplace_back(
            "some questions have no answer, and this model gives one to each without `allow_no_answer = "
            "true`");
      evaluation.warnings = warnings;
      return evaluation;
    });
  }

  std::vector<JobAnswer> compute(std::span<const Text> texts, const CallOptions& call) const override {
    expect_no_top(call, "finds an answer");
    return job_answers(model()(texts, call), [](const AnswerSpan& span) {
      return JsonValue::object({{"answer", span.text},
                                {"start", span.start},
                                {"end", span.end},
                                {"score", JsonValue::score(span.score)}});
    });
  }

  std::optional<AnswerLayout> answer_layout(const CallOptions& /*call*/) const override {
    const auto cells_of = [](const JsonValue& span) {
      return Cells{span.at("answer").string(), span.at("start").text(), span.at("end").text(),
                   span.at("score").text()};
    };
    using Column = formats::OutputColumn;
    return AnswerLayout{
        {{"answer"}, {"start", Column::kInteger}, {"end", Column::kInteger}, {"score", Column::kNumber}},
        cells_of};
  }

  void with_rows(const fs::path& table, const TableFormat& format,
                 const std::function<void(TextRows&)>& use) const override {
    const auto options = table_options(format, {.text_columns = {"question", "context"}}, RowUse::unlabelled,
                                       formats::TableForm::automatic);
    TextRows rows(table, options, [&](const formats::TableReader& reader) {
      return Columns{question_columns(reader, format, model().head())};
    });
    use(rows);
  }
};

bool fits(const Source& sample) {
  Reading reading;
  return std::ranges::any_of(read_questions(sample, reading),
                             [](const Question& question) { return !question.answers.empty(); });
}

void grade(const Pipeline& pipeline, Grading& grading) {
  const auto& answerer = static_cast<const QuestionAnswerer&>(pipeline.model());
  grading.run("f1", read_questions, [&](Rows questions) {
    std::vector<std::string> warnings;
    std::vector<Grade> grades;
    std::ranges::transform(questions, answer_questions(answerer, questions, grading.call, warnings),
                           std::back_inserter(grades), grade_answer);
    warn(answerer.options(), warnings);
    return grades;
  });
}

}  // namespace

JobKind question_answering_job() {
  return {{"question-answering"},
          open_pipeline<AnsweringPipeline>,
          QuestionAnswerer::accepts,
          create_task<QuestionAnswering>,
          fits,
          grade};
}

}  // namespace levin::tasks
