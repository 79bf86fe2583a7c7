#include "tasks/inference/text_batches.hpp"

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "levin/models/encoder.hpp"
#include "models/folder_files.hpp"
#include "models/run_models.hpp"
#include "models/static.hpp"
#include "tasks/inference/bag.hpp"
#include "tasks/inference/text_watch.hpp"

namespace levin::tasks {
namespace {

// A length that the caller gives is the most to read.
models::HeadInfo as_used(models::HeadInfo head, const InferenceOptions& options) {
  if (options.sequence_length != 0) head.reads_windows = false;
  return head;
}

InferenceOptions resolved(InferenceOptions options, const models::HeadInfo& head,
                          const models::SavedModel& model) {
  if (options.batch_size < 1) refuse("`batch_size` must be at least 1");
  if (options.sequence_length == 0) options.sequence_length = head.sequence_length;
  if (options.sequence_length == 0) options.sequence_length = model.config.max_positions;
  models::expect_length(options.sequence_length, model.config);
  if (options.run_folder.empty()) options.run_folder = model.origin;
  // A device takes longer to start than a static model does for a million texts.
  if (is_static(model.config)) {
    options.run.accelerator = {.kind = AcceleratorKind::cpu, .threads = options.run.accelerator.threads};
    options.run.precision = precision_named("32");
  }
  if (!options.run.on_warning)
    options.run.on_warning = options.on_warning ? options.on_warning : options.on_message;
  return options;
}

}  // namespace

ModelInput model_input_of(const Text& text, const Tokenizer& tokenizer, int sequence_length,
                          std::optional<TruncationSide> side) {
  const std::vector<std::int32_t> first = tokenizer.encode(text.first);
  const std::vector<std::int32_t> second = tokenizer.encode(text.second.value_or(""));
  ModelInput input = tokenizer.model_input(
      first, text.second ? std::optional(std::span(second)) : std::nullopt, sequence_length, side);
  fill_if_empty(input, tokenizer);
  return input;
}

EncodedText encode(const Text& text, const Tokenizer& tokenizer, int sequence_length,
                   std::optional<TruncationSide> side) {
  const ModelInput input = model_input_of(text, tokenizer, sequence_length, side);
  return {models::make_example(input), input.truncated};
}

void fill_if_empty(ModelInput& input, const Tokenizer& tokenizer) {
  if (input.ids.empty()) input = {.ids = {std::max(tokenizer.special().pad, 0)}, .types = {0}};
}

models::HeadInfo with_length(models::HeadInfo head, int stated, const models::SavedModel& model) {
  if (head.sequence_length == 0) head.sequence_length = std::min(stated, model.config.max_positions);
  return head;
}

TextModel::TextModel(const models::SavedModel& model, models::HeadInfo head, InferenceOptions options,
                     const std::function<Model(const models::HeadInfo&)>& load)
    : head_(as_used(std::move(head), options)),
      options_(resolved(std::move(options), head_, model)),
      tokenizer_(model.tokenizer.with_special_tokens(options_.reads_special_tokens)),
      predictor_(load(head_), options_.run),
      bag_(is_static(model.config) ? std::make_shared<Bag>(model) : nullptr),
      static_info_(predictor_.info()) {
  static_info_.description = "cpu because the model is static; precision 32";
  if (const std::string warning = models::unfinished_warning(model); !warning.empty())
    warn(options_, {warning});
}

// Each batch gets a thread, which would take longer to start than a static model for `batch_size` texts.
std::int64_t TextModel::texts_at_once() const {
  constexpr std::int64_t kStaticFactor = 16;
  return options_.batch_size * (bag_ ? kStaticFactor : 1);
}

void TextModel::lower_case() {
  tokenizer_ = text::with_lower_case(tokenizer_).with_special_tokens(options_.reads_special_tokens);
}

void expect_finite(std::span<const float> output) {
  if (!std::ranges::all_of(output, [](float value) { return std::isfinite(value); }))
    refuse("the model gives numbers that are not finite; its weights are damaged");
}

void run_examples(const Predictor& predictor, const InferenceOptions& options,
                  std::span<const Example> examples,
                  const std::function<void(std::size_t, std::span<const float>)>& sink) {
  // Memory follows the tokens, so long texts go in smaller batches.
  // On the CPU, more tokens than keep its threads busy only leave the cache.
  constexpr std::int64_t kTokensForAText = 256;
  std::int64_t most_tokens = kTokensForAText * options.batch_size;
  if (const RunInfo& run = predictor.info(); run.accelerator == AcceleratorKind::cpu)
    most_tokens = std::min<std::int64_t>(most_tokens, std::max(4096, 512 * run.threads));
  for (std::size_t done = 0; done < examples.size();) {
    if (options.stop.stop_requested()) throw Interrupted();
    std::int64_t room = most_tokens;
    std::size_t count = 0;
    for (; count < std::min<std::size_t>(examples.size() - done, options.batch_size); ++count) {
      room -= examples[done + count].tokens.at("input_ids").size();
      if (room < 0 && count > 0) break;
    }
    for (const Prediction& prediction : predictor(examples.subspan(done, count))) {
      const std::span output = prediction.front().values<float>();
      expect_finite(output);
      sink(done++, output);
    }
  }
}

std::vector<Array> outputs_for(const Predictor& predictor, const InferenceOptions& options,
                               std::span<const Example> examples) {
  std::vector<Array> outputs;
  run_examples(predictor, options, examples, [&](std::size_t /*index*/, std::span<const float> output) {
    outputs.emplace_back(std::vector(output.begin(), output.end()));
  });
  return outputs;
}

WindowQueue::WindowQueue(const Predictor& predictor, const InferenceOptions& options,
                         const std::function<void()>* between_windows)
    : predictor_(&predictor), options_(&options), between_windows_(between_windows) {}

void WindowQueue::add(Example window, Sink sink) {
  // One window keeps a CPU busy. Other hardware needs several.
  const int few = predictor_->info().accelerator == AcceleratorKind::cpu ? 1 : 8;
  if (std::ssize(windows_) == (between_windows_ != nullptr ? few : options_->batch_size)) {
    flush();
    if (between_windows_ != nullptr) (*between_windows_)();
  }
  windows_.push_back(std::move(window));
  sinks_.push_back(std::move(sink));
}

void WindowQueue::flush() {
  run_examples(*predictor_, *options_, windows_,
               [&](std::size_t index, std::span<const float> output) { sinks_[index](output); });
  windows_.clear();
  sinks_.clear();
}

void run_texts(const TextModel& model, const Predictor& predictor, std::span<const Text> texts,
               const TextSettings& settings, const TextSink& sink) {
  const InferenceOptions& options = model.options();
  while (!texts.empty()) {
    std::vector<Example> batch;
    std::vector<bool> truncated;
    for (Text text : texts.first(std::min<std::size_t>(texts.size(), options.batch_size))) {
      text.first.insert(0, settings.prompt);
      EncodedText encoded = encode(text, model.tokenizer(), options.sequence_length, settings.side);
      batch.push_back(std::move(encoded.example));
      truncated.push_back(encoded.truncated);
    }
    run_examples(predictor, options, batch,
                 [&](std::size_t index, std::span<const float> output) { sink(output, truncated[index]); });
    texts = texts.subspan(batch.size());
  }
}

void run_texts(const TextModel& model, const std::function<std::vector<float>(const ModelInput&)>& compute,
               std::span<const Text> texts, const TextSettings& settings, const TextSink& sink) {
  for (Text text : texts) {
    text.first.insert(0, settings.prompt);
    const ModelInput input =
        model_input_of(text, model.tokenizer(), model.options().sequence_length, settings.side);
    const std::vector<float> output = compute(input);
    expect_finite(output);
    sink(output, input.truncated);
  }
}

}  // namespace levin::tasks
