#include "tasks/tagging/distillation.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "core/checksum.hpp"
#include "formats/cells.hpp"
#include "levin/losses.hpp"
#include "models/family.hpp"
#include "models/heads.hpp"
#include "tasks/distillation/input_files.hpp"
#include "tasks/distillation/task.hpp"
#include "tasks/inference/scores.hpp"
#include "tasks/inference/text_batches.hpp"
#include "tasks/spans/token_model.hpp"
#include "tasks/tagging/scoring.hpp"

namespace levin::tasks {
namespace {

constexpr const char* kShares = "shares";
constexpr const char* kStartsWord = "starts_word";

// Only a word's first token gives it a tag.
struct Learner {
  TokenModel model;
  DistillationTask::States states;

  Loss loss(Step& step, const Batch& batch) const {
    const Tensor logits = model.outputs_of(step, states(step, batch));
    return mean(kl_div(log_softmax(logits), batch[kShares]), batch[kStartsWord]);
  }
};

// The score that `entities` have for one of this kind and place.
double score_among(const Entities& entities, const Entity& wanted) {
  const auto found = std::ranges::find_if(entities, [&](const Entity& entity) {
    return entity.start == wanted.start && entity.end == wanted.end && entity.label == wanted.label;
  });
  return found == entities.end() ? 0 : found->score;
}

// Each of `truths` has the chance that it is right as its score.
Hits hits_of(const Entities& found, const Entities& truths) {
  Hits hits;
  for (const Entity& entity : truths) hits.truths += entity.score;
  for (const Entity& entity : found) hits += {0, 1, score_among(truths, entity)};
  return hits;
}

bool is_plainly_tagged(Source source) try {
  source.is_sample = true;
  return !source.format.label_column.empty() || is_tagged(source);
} catch (const InputError&) {
  return false;
}

// An empty list says that a text has no entities. A blank cell says nothing.
std::set<std::int64_t> lines_with_blank_spans(const Source& source, std::span<const TaggedRow> rows,
                                              const std::string& name) {
  if (rows.empty() || !rows.front().words.empty()) return {};
  formats::TableReader table(source.path, labelled_table(source, {name}));
  const std::size_t column = table.column_anywhere(name);
  std::set<std::int64_t> lines;
  while (const std::optional<formats::Row> row = table.next()) {
    if (formats::is_blank(row->cells[column])) lines.insert(row->line);
  }
  return lines;
}

class TaggerDistillation final : public DistillationTask {
 public:
  explicit TaggerDistillation(const LoadedModel& teacher)
      : DistillationTask(teacher), tags_(teacher.own().head().labels) {}

  void read(const Source& given, Reading& reading, const RowSink& add) override {
    Source source = given;
    source.trained.labels = kinds_of(tags_);
    if (is_plainly_tagged(source)) {
      std::vector<TaggedRow> rows = read_tagged(source, reading);
      const std::set<std::int64_t> blank = lines_with_blank_spans(source, rows, reading.head.label_column);
      for (TaggedRow& row : rows) {
        add({row.text});
        count_label_cell(blank.contains(row.line));
        for (Entity& entity : row.entities) entity.score = 1;
        if (!blank.contains(row.line)) tagged_.try_emplace(row.text, row);
      }
    } else if (const auto sentences = read_sentences({.path = source.path, .format = source.format})) {
      for (const TaggedRow& row : *sentences) add({row.text});
    } else {
      TextRows rows = rows_to_tag(source.path, source.format, source.trained, RowUse::transfer);
      read_all(rows, reading, [&](Text text, const formats::Row& /*row*/) { add(std::move(text)); });
    }
  }

  bool has_label(const Text& row) const override { return tagged_.contains(row.first); }

  std::uint64_t fingerprint_of_labels() const override {
    Checksum sum;
    for (const auto& [text, row] : tagged_) sum.add(grade_entities(row, row.entities).key + '\0');
    return sum.value();
  }

  std::int64_t target_size(std::int64_t tokens) const override { return tokens * std::ssize(tags_); }
  int static_width() const override { return 64; }

  Teacher open_teacher(const InferenceOptions& options) const override { return logits_by(body(), options); }

  void adopt(Student& student) const override {
    student.model.head = head_for(student.model, models::kTokenClassification);
  }

  Model network(const Scope& root, const models::Config& config, const Student& /*student*/,
                States states) const override {
    return {Learner{{root, config, family_of(config).names.token_classifier, outputs()}, std::move(states)}};
  }

  Example example(const Text& text, const Array& targets,
                  const models::SavedModel& /*student*/) const override {
    const WindowedText whole = windowed(text);
    const Window& window = whole.windows.at(0);
    const std::int64_t length = targets.size() / outputs();
    std::vector<float> shares(targets.size());
    std::vector<float> starts_word(length);
    const auto labelled = tagged_.find(text.first);
    for (const Word& word : whole.words) {
      if (word.first_token >= window.count) break;
      const std::size_t place = window.offset + word.first_token;
      std::vector<double> scores =
          scores_of(targets.values<float>().subspan(place * outputs(), outputs()), ScoreFunction::softmax);
      if (const auto tag =
              labelled == tagged_.end() ? std::nullopt : tag_of(word, labelled->second.entities)) {
        for (double& score : scores) score *= 1 - kLabelShare;
        scores[*tag] += kLabelShare;
      }
      std::ranges::copy(scores, std::span(shares).subspan(place * outputs()).begin());
      starts_word[place] = 1;
    }
    Example example = window.example;
    example.tokens[kShares] = Array(shares, {length, outputs()});
    example.tokens[kStartsWord] = starts_word;
    return example;
  }

  void finish(Student& student, const TransferRows& rows) override {
    models::SavedModel& model = student.model;
    std::vector<Text> texts = rows.held_out;
    std::erase_if(texts, [&](const Text& text) { return windowed(text).windows.empty(); });
    if (held_out_.empty()) {
      const std::vector<Array> targets = open_teacher(quiet_options())(texts);
      for (std::size_t i = 0; i < texts.size(); ++i)
        held_out_.push_back(example(texts[i], targets[i], model));
    }
    const double scale = scale_for(logits_by(model, quiet_options())(texts));
    for (const char* name : {".weight", ".bias"}) {
      for (float& value :
           model.weights.at(family_of(model.config).names.token_classifier + name).mutable_values<float>())
        value *= static_cast<float>(scale);
    }
  }

  Verdict judge(const LoadedModel& student, const TransferRows& rows) override {
    if (teachers_.empty()) teachers_ = entities_in(teacher(), rows);
    const std::vector<Entities> own = &student == &teacher() ? teachers_ : entities_in(student, rows);
    std::vector<RowVerdict> verdicts;
    for (std::size_t i = 0; i < own.size(); ++i) {
      const auto hits_by = [&](const Entities& truths) {
        return HitsOfBoth{hits_of(teachers_[i], truths), hits_of(own[i], truths)};
      };
      const auto is_shared = [&](const Entity& entity) { return score_among(teachers_[i], entity) > 0; };
      verdicts.push_back(
          {hits_by(rows.by_labels ? tagged_.at(rows.held_out[i].first).entities : teachers_[i]),
           hits_by(own[i]), own[i].size() == teachers_[i].size() && std::ranges::all_of(own[i], is_shared)});
    }
    return verdict_of_hits("f1", verdicts, rows.by_labels);
  }

 private:
  int outputs() const { return static_cast<int>(tags_.size()); }

  // Of each text's first window.
  Teacher logits_by(const models::SavedModel& model, const InferenceOptions& options) const {
    const auto predictor = std::make_shared<Predictor>(
        TokenModel::load(model, family_of(model.config).names.token_classifier, outputs()), options.run);
    return [this, options, predictor](std::span<const Text> texts) {
      std::vector<Example> examples;
      for (const Text& text : texts) examples.push_back(windowed(text).windows.at(0).example);
      return outputs_for(*predictor, options, examples);
    };
  }

  // `logits` are for the held-out examples, whose shares are zeros but at the first token of a word.
  double scale_for(std::span<const Array> logits) const {
    return calibrating_scale([&](double scale) {
      double loss = 0;
      for (std::size_t row = 0; row < logits.size(); ++row) {
        const std::span shares = held_out_[row].tokens.at(kShares).values<float>();
        for (std::size_t first = 0; first < shares.size(); first += tags_.size()) {
          const std::span own = shares.subspan(first, tags_.size());
          loss += log_loss(logits[row].values<float>().subspan(first, tags_.size()), scale,
                           ScoreFunction::softmax, std::vector<double>(own.begin(), own.end()));
        }
      }
      return loss;
    });
  }

  WindowedText windowed(const Text& text) const {
    const TextModel& tagger = teacher().own();
    return {text.first, tagger.tokenizer(), tagging_windows(tagger.options().sequence_length)};
  }

  // In IOB2. Nothing if the teacher has another scheme, or lacks that tag.
  std::optional<std::size_t> tag_of(const Word& word, const Entities& entities) const {
    const auto marks_ends = [](const std::string& tag) {
      return tag.starts_with("E-") || tag.starts_with("L-");
    };
    if (std::ranges::any_of(tags_, marks_ends)) return std::nullopt;
    std::string name = "O";
    for (const Entity& entity : entities) {
      if (word.start < entity.end && entity.start < word.end)
        name = (word.start <= entity.start ? "B-" : "I-") + entity.label;
    }
    const auto found = std::ranges::find(tags_, name);
    return found == tags_.end() ? std::nullopt : std::optional<std::size_t>(found - tags_.begin());
  }

  std::vector<Entities> entities_in(const LoadedModel& model, const TransferRows& rows) const {
    std::vector<TaggedRow> held;
    held.reserve(rows.held_out.size());
    for (const Text& row : rows.held_out)
      held.push_back(has_label(row) ? tagged_.at(row.first) : TaggedRow{row.first});
    const auto& tagger = dynamic_cast<const Tagger&>(model.own());
    return rows.by_labels ? tag_rows(tagger, held) : tagger(rows.held_out);
  }

  std::vector<std::string> tags_;
  std::map<std::string, TaggedRow> tagged_;  // By their texts.
  std::vector<Example> held_out_;
  std::vector<Entities> teachers_;  // In the held-out rows.
};

}  // namespace

std::unique_ptr<DistillationTask> distill_tagger(const LoadedModel& teacher) {
  return std::make_unique<TaggerDistillation>(teacher);
}

}  // namespace levin::tasks
