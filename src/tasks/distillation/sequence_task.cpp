#include "tasks/distillation/sequence_task.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/checksum.hpp"
#include "core/fail.hpp"
#include "levin/losses.hpp"
#include "models/heads.hpp"
#include "models/mean_head.hpp"
#include "models/sentence_modules.hpp"
#include "models/static.hpp"
#include "tasks/distillation/input_files.hpp"
#include "tasks/inference/answer_table.hpp"
#include "tasks/inference/scores.hpp"
#include "tasks/inference/seen_rows.hpp"
#include "tasks/inference/text_batches.hpp"
#include "text/tokenizer_files.hpp"

namespace levin::tasks {
namespace {

constexpr const char* kShares = "shares";
constexpr const char* kFeatures = "features";

struct Targets {
  SequenceModel model;

  Tensor forward(Step& step, const Batch& batch) const {
    const Tensor features = model.features(step, batch);
    return concatenate({cast(model.head()(features), DType::f32), cast(features, DType::f32)}, 1);
  }
};

struct Learner {
  SequenceModel model;
  DistillationTask::States states;
  std::function<Tensor(const Tensor&)> to_teachers;  // For features of another kind than the teacher's.
  ScoreFunction function;
  double feature_weight;

  Loss loss(Step& step, const Batch& batch) const {
    const Tensor features = model.pooled(step, batch, states(step, batch));
    const Tensor errors = mse_loss(to_teachers ? to_teachers(features) : features, batch[kFeatures]);
    return mean(output_loss(model.head()(features), batch[kShares])) + feature_weight * mean(errors);
  }

  Tensor output_loss(const Tensor& outputs, const Tensor& shares) const {
    if (function == ScoreFunction::softmax) return kl_div(log_softmax(outputs), shares);
    if (function == ScoreFunction::sigmoid) return binary_cross_entropy(outputs, shares);
    return mse_loss(outputs, shares);
  }
};

ScoreFunction function_of(const models::HeadInfo& head) {
  if (head.problem_type == models::kMultiLabelProblem) return ScoreFunction::sigmoid;
  return head.labels.size() == 1 ? ScoreFunction::none : ScoreFunction::softmax;
}

Hits hits_of(const std::vector<bool>& given, std::span<const double> truth) {
  Hits hits;
  for (std::size_t id = 0; id < truth.size(); ++id)
    hits += {truth[id], given[id] ? 1.0 : 0.0, given[id] ? truth[id] : 0.0};
  return hits;
}

std::vector<float> first_values(std::span<const Logits> rows) {
  std::vector<float> values;
  for (const Logits& row : rows) values.push_back(row.values.front());
  return values;
}

const TextScorer& scorer_of(const LoadedModel& model) { return dynamic_cast<const TextScorer&>(model.own()); }

}  // namespace

SequenceDistillation::SequenceDistillation(const LoadedModel& teacher)
    : DistillationTask(teacher),
      scorer_(scorer_of(teacher)),
      outputs_(static_cast<int>(scorer_.head().labels.size())),
      function_(function_of(scorer_.head())),
      pooling_(remove_mean_head(body()) ? Pooling::mean : Pooling::cls),
      prompt_(cross_encoder_settings(teacher.saved()).prompt),
      lower_case_(cross_encoder_settings(teacher.saved()).lower_case) {}

// A column with a usual name may hold anything, so it counts only for a model that does not name its own.
std::vector<std::size_t> SequenceDistillation::label_columns(formats::TableReader& table,
                                                             const TableFormat& format) const {
  if (table.is_list_of_texts()) return {};
  if (!format.label_columns.empty()) return columns_named(table, format.label_columns);
  if (!format.label_column.empty()) return columns_named(table, {format.label_column});
  const models::HeadInfo& head = scorer_.head();
  const auto is_column = [&](const std::string& name) { return table.find_column(name).has_value(); };
  if (function_ == ScoreFunction::sigmoid && std::ranges::all_of(head.labels, is_column))
    return columns_named(table, head.labels);
  std::vector<std::string> names{head.label_column};
  if (head.label_column.empty()) names = {"label", "labels", "score"};
  const std::optional<std::size_t> column = first_column(table, names);
  return column ? std::vector{*column} : std::vector<std::size_t>();
}

void SequenceDistillation::read(const Source& given, Reading& reading, const RowSink& add) {
  Source source = given;
  std::vector<std::string>& texts = source.format.text_columns;
  // Another tool's model does not say which columns it reads.
  if (scorer_.head().text_columns.empty()) {
    if (texts.empty()) texts = pair_columns_in(source);
    if (is_cross_encoder(teacher().saved()) && outputs_ == 1 && texts.size() != 2) {
      refuse(
          R"(the model scores pairs, so {} needs the columns "query" and "passage", or two `text_columns`)",
          source.path.string());
    }
  }
  const TableFormat& format = source.format;
  TextRows rows = rows_to_answer(source.path,
                                 {.text_columns = texts,
                                  .header = format.header,
                                  .encoding = format.encoding,
                                  .skip_bad_rows = format.skip_bad_rows,
                                  .sheet = format.sheet},
                                 scorer_.head(), RowUse::transfer);
  const std::vector<std::size_t> columns = label_columns(rows.table(), format);
  if (columns.empty())
    return read_all(rows, reading, [&](Text text, const formats::Row& /*row*/) { add(std::move(text)); });

  const std::size_t conflicts = conflicts_.size();
  read_labelled(rows, columns, source, reading, add);
  std::vector<std::string> names;
  names.reserve(columns.size());
  for (const std::size_t column : columns) names.push_back(rows.table().columns()[column]);
  reading.notes.push_back(fmt::format("{}: labels from {}", rows.table().name(), quoted_list(names)));
  if (conflicts_.size() > conflicts) {
    reading.warnings.push_back(
        fmt::format("{}: texts that come with different labels, and so count as having none: {}",
                    rows.table().name(), conflicts_.size() - conflicts));
  }
}

void SequenceDistillation::add_label(const Text& row, Label label) {
  const std::uint64_t hash = row_hash(row);
  if (conflicts_.contains(hash) || labels_.try_emplace(hash, label).first->second == label) return;
  labels_.erase(hash);
  conflicts_.insert(hash);
}

bool SequenceDistillation::has_label(const Text& row) const {
  return !labels_.empty() && labels_.contains(row_hash(row));
}

std::uint64_t SequenceDistillation::fingerprint_of_labels() const {
  Checksum sum;
  for (const auto& [hash, label] : labels_)
    sum.add(fmt::format("{} {} {}\n", hash, fmt::join(label.ids, " "), label.amount));
  return sum.value();
}

SequenceDistillation::Scores SequenceDistillation::truth_of(const Text& row) const {
  const Label& label = labels_.at(row_hash(row));
  Scores truth(outputs_, is_amount() ? label.amount : 0);
  for (const int id : label.ids) truth[id] = 1;
  return truth;
}

int SequenceDistillation::static_width() const {
  return std::clamp(static_cast<int>(std::bit_floor(static_cast<unsigned>(outputs_))), 64, 256);
}

Example SequenceDistillation::input_of(Text text, const Tokenizer& tokenizer, int sequence_length) const {
  text.first.insert(0, prompt_);
  return encode(text, tokenizer, sequence_length).example;
}

DistillationTask::Teacher SequenceDistillation::open_teacher(const InferenceOptions& options) const {
  Parameters parameters;
  Targets network{{parameters.root(), body().config, outputs_, {}, pooling_}};
  body().load_into(parameters);
  return [this, options, predictor = std::make_shared<Predictor>(std::move(network), options.run)](
             std::span<const Text> texts) {
    std::vector<Example> examples;
    for (const Text& text : texts)
      examples.push_back(input_of(text, scorer_.tokenizer(), scorer_.options().sequence_length));
    return outputs_for(*predictor, options, examples);
  };
}

void SequenceDistillation::study(std::span<const Array> targets) {
  features_ = Spread(targets, outputs_, targets.front().size());
  if (!is_amount()) return;
  const Spread amounts(targets, 0, 1);
  scale_ = {amounts.means.front(), std::sqrt(amounts.variance)};
}

Pooling SequenceDistillation::pooling_of(const Student& student) const {
  if (student.has_teachers_head) return pooling_;
  return family_of(student.model.config).mean_head != nullptr ? Pooling::mean : Pooling::cls;
}

void SequenceDistillation::adopt(Student& student) const {
  models::SavedModel& model = student.model;
  model.head = head_for(model, models::kSequenceClassification);
  if (lower_case_) model.tokenizer = text::with_lower_case(model.tokenizer).with_special_tokens();
  if (student.has_teachers_head) scale_.inverse().fold_into(model);
}

Model SequenceDistillation::network(const Scope& root, const models::Config& config, const Student& student,
                                    States states) const {
  // Features say far more of a text than a few outputs do, but a static student has no room for most of that.
  const double feature_weight = is_static(config) ? 5 : 20;
  Learner learner{{root, config, outputs_, {}, pooling_of(student), 0.0},
                  std::move(states),
                  nullptr,
                  function_,
                  feature_weight / features_.variance};
  if (!student.has_teachers_head) {
    const Linear map(root / kTeachingScope / "features", config.width, body().config.width);
    learner.to_teachers = [map, spread = features_](const Tensor& features) {
      return map(features) * std::sqrt(spread.variance) + constant(spread.means);
    };
  }
  return {std::move(learner)};
}

Example SequenceDistillation::example(const Text& text, const Array& targets,
                                      const models::SavedModel& student) const {
  const std::span values = targets.values<float>();
  Scores shares = scores_of(values.first(outputs_), function_);
  // The number of a cross-encoder is a logit, in other units than any label.
  if (has_label(text) && (!is_amount() || scorer_.head().problem_type == "regression")) {
    std::ranges::transform(shares, truth_of(text), shares.begin(),
                           [](double own, double truth) { return std::lerp(own, truth, kLabelShare); });
  }
  if (is_amount()) shares[0] = (shares[0] - scale_.mean) / scale_.deviation;
  Example example = input_of(text, student.tokenizer, student.head.sequence_length);
  example.values = {{kShares, std::vector<float>(shares.begin(), shares.end())},
                    {kFeatures, std::vector(values.begin() + outputs_, values.end())}};
  return example;
}

void SequenceDistillation::finish(Student& student, const TransferRows& rows) {
  models::SavedModel& model = student.model;
  scale_.fold_into(model);
  if (pooling_of(student) == Pooling::mean) add_mean_head(model);
  copy_cross_encoder_settings(teacher().saved(), model);
  if (!is_amount()) calibrate(model, rows);
}

const std::vector<Logits>& SequenceDistillation::teachers_logits(const TransferRows& rows) {
  if (teachers_logits_.empty()) teachers_logits_ = scorer_.logits(rows.held_out);
  return teachers_logits_;
}

// By the held-out rows' labels, or else by the teacher's probabilities.
void SequenceDistillation::calibrate(models::SavedModel& student, const TransferRows& rows) {
  const std::vector<Logits> logits = scorer_of(LoadedModel(student, quiet_options())).logits(rows.held_out);
  std::vector<Scores> truths;
  truths.reserve(logits.size());
  for (std::size_t i = 0; i < logits.size(); ++i)
    truths.push_back(rows.by_labels ? truth_of(rows.held_out[i])
                                    : scores_of(teachers_logits(rows)[i].values, function_));
  const auto loss_at = [&](double scale) {
    double loss = 0;
    for (std::size_t i = 0; i < logits.size(); ++i)
      loss += log_loss(logits[i].values, scale, function_, truths[i]);
    return loss;
  };
  TargetScale{0, calibrating_scale(loss_at)}.fold_into(student);
}

std::vector<bool> SequenceDistillation::given(const Scores& scores) const {
  std::vector<bool> flags(outputs_);
  if (function_ == ScoreFunction::softmax) {
    flags[best_of(scores, 1).front()] = true;
  } else {
    for (int id = 0; id < outputs_; ++id) flags[id] = scores[id] >= scorer_.head().thresholds[id];
  }
  return flags;
}

Verdict SequenceDistillation::judge(const LoadedModel& student, const TransferRows& rows) {
  const std::vector<Logits>& teachers = teachers_logits(rows);
  const std::vector<Logits> own =
      &student == &teacher() ? teachers : scorer_of(student).logits(rows.held_out);
  if (is_amount()) {
    std::vector<float> truths;
    for (std::size_t i = 0; rows.by_labels && i < own.size(); ++i)
      truths.push_back(static_cast<float>(truth_of(rows.held_out[i]).front()));
    return verdict_of_ranks(truths, first_values(teachers), first_values(own));
  }
  std::vector<RowVerdict> verdicts;
  for (std::size_t i = 0; i < own.size(); ++i) {
    const Scores of_teacher = scores_of(teachers[i].values, function_);
    const Scores of_student = scores_of(own[i].values, function_);
    const auto hits_by = [&](const Scores& truth) {
      return HitsOfBoth{hits_of(given(of_teacher), truth), hits_of(given(of_student), truth)};
    };
    verdicts.push_back({hits_by(rows.by_labels ? truth_of(rows.held_out[i]) : of_teacher),
                        hits_by(of_student), given(of_teacher) == given(of_student)});
  }
  return verdict_of_hits(function_ == ScoreFunction::softmax ? "accuracy" : "micro_f1", verdicts,
                         rows.by_labels);
}

}  // namespace levin::tasks
