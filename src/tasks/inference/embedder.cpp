#include <algorithm>
#include <functional>
#include <utility>

#include "core/fail.hpp"
#include "formats/table_start.hpp"
#include "levin/models/encoder.hpp"
#include "levin/tasks/embedding.hpp"
#include "models/folder_files.hpp"
#include "models/mean_head.hpp"
#include "tasks/inference/pooling.hpp"
#include "tasks/inference/text_batches.hpp"
#include "tasks/tables/labels.hpp"
#include "tasks/tables/rows.hpp"

namespace levin::tasks {
namespace {

using models::SentenceModules;
using Pool = SentenceModules::Pool;

std::shared_ptr<const SentenceModules> modules_for(const models::SavedModel& model,
                                                   const EmbeddingOptions& options) {
  auto modules = std::make_shared<SentenceModules>(model.modules ? *model.modules : SentenceModules());
  modules->files.clear();
  if (options.prompt) modules->prompt = *options.prompt;
  if (options.pooling) {
    modules->pools = {options.pooling == Pooling::mean ? Pool::mean : Pool::cls};
    modules->stages.clear();
    modules->kept_width = 0;
  } else if (!modules->refusal.empty()) {
    throw InputError(modules->refusal + ". With `pooling`, the encoder's own states are pooled");
  }
  return modules;
}

InferenceOptions with_length(InferenceOptions options, const SentenceModules& modules,
                             const models::SavedModel& model) {
  if (options.sequence_length == 0 && model.head.sequence_length == 0 && modules.max_length > 0)
    options.sequence_length = std::min(modules.max_length, model.config.max_positions);
  return resolved(std::move(options), model);
}

// The usual kinds of pooling are left to the device, which then sends back one row for a text.
bool pools_on_device(const SentenceModules& modules) {
  return modules.pools_prompt &&
         (modules.pools == std::vector{Pool::mean} || modules.pools == std::vector{Pool::cls});
}

// The prompt's tokens and the special ones before them, if the pooling leaves those out.
std::int64_t unpooled_tokens(const SentenceModules& modules, const std::string& prompt,
                             const Tokenizer& tokenizer) {
  if (modules.pools_prompt || prompt.empty()) return 0;
  const std::vector<std::int32_t> ids = tokenizer.model_input(tokenizer.encode(prompt)).ids;
  return std::ssize(ids) - (!ids.empty() && tokenizer.special().contains(ids.back()) ? 1 : 0);
}

std::string prompt_for(const VectorOptions& options, const SentenceModules& modules) {
  if (!options.prompt_name) return options.prompt.value_or(modules.prompt);
  if (options.prompt) refuse("give a prompt or its name, not both");
  if (modules.prompts.contains(*options.prompt_name)) return modules.prompts.at(*options.prompt_name);
  std::vector<std::string> names;
  names.reserve(modules.prompts.size());
  for (const auto& [name, text] : modules.prompts) names.push_back(name);
  refuse("the model has no prompt of that name; it has {}", names.empty() ? "none" : quoted_list(names));
}

/// An embedder under one call's options, as `answer_all` takes a model.
struct EmbedderCall {
  const Embedder& embedder;
  const VectorOptions& chosen;

  std::vector<TextVector> operator()(std::span<const Text> texts) const {
    return embedder.encode(texts, chosen);
  }
  const InferenceOptions& options() const { return embedder.options(); }
  const Tokenizer& tokenizer() const { return embedder.tokenizer(); }
};

struct PooledEncoder {
  models::Encoder encoder;
  std::optional<Pool> pool;

  Tensor forward(Step& step, const Batch& batch) const {
    Tensor states = encoder(step, batch);
    if (!pool) return states;
    return pool == Pool::mean ? batch.mean_over_tokens(states) : batch.first_tokens(states);
  }
};

PooledEncoder load_encoder(models::SavedModel saved, const SentenceModules& modules) {
  remove_mean_head(saved);  // It belongs to the classifier.
  Parameters parameters;
  PooledEncoder model{{encoder_scope(parameters.root(), saved.config), saved.config},
                      pools_on_device(modules) ? std::optional(modules.pools.front()) : std::nullopt};
  load_whole_encoder(saved, parameters);
  return model;
}

}  // namespace

Embedder::Embedder(const models::SavedModel& model, const EmbeddingOptions& embedding,
                   InferenceOptions options)
    : modules_(modules_for(model, embedding)),
      normalize_(embedding.normalize),
      state_width_(model.config.width),
      width_(vector_width(*modules_, state_width_)),
      options_(with_length(std::move(options), *modules_, model)),
      tokenizer_(modules_->lower_case ? text::with_lower_case(model.tokenizer) : model.tokenizer),
      predictor_(load_encoder(model, *modules_), options_.run) {
  if (modules_->normalizes && !normalize_ && options_.on_message)
    options_.on_message(
        "The model's own vectors have a length of 1. These are not normalized without `normalize = true`");
}

Embedder::Embedder(const models::SavedModel& model, Pooling pooling, InferenceOptions options)
    : Embedder(model, EmbeddingOptions{.pooling = pooling}, std::move(options)) {}

std::string Embedder::pooling() const { return modules_->pooling_name(); }

std::vector<TextVector> Embedder::operator()(std::span<const Text> texts) const {
  return encode(texts, {.normalize = normalize_});
}

std::vector<TextVector> Embedder::encode(std::span<const Text> texts, const VectorOptions& options) const {
  if (options.dimensions < 0 || options.dimensions > width_)
    refuse("the model's vectors have {} dimensions, so {} cannot be kept", width_, options.dimensions);
  const bool normalizes = options.normalize.value_or(normalize_ || modules_->normalizes);
  // sentence-transformers cuts a vector to the folder's own width after its last module.
  const bool cuts_last = !options.normalize && !normalize_ && options.dimensions == 0;
  const std::string prompt = prompt_for(options, *modules_);
  std::vector<Text> prompted(texts.begin(), texts.end());
  for (Text& text : prompted) text.first.insert(0, prompt);
  const std::int64_t skipped = unpooled_tokens(*modules_, prompt, tokenizer_);
  std::vector<TextVector> vectors;
  const auto finish = [&](std::span<const float> output, bool truncated) {
    std::vector<float> values = pools_on_device(*modules_) ? std::vector(output.begin(), output.end())
                                                           : pool(*modules_, output, state_width_, skipped);
    transform(*modules_, values);
    expect_finite(values);
    if (normalizes && cuts_last) normalize(values);
    values.resize(options.dimensions > 0 ? options.dimensions : width_);
    if (normalizes && !cuts_last) normalize(values);
    vectors.push_back({std::move(values), truncated});
  };
  run_texts(predictor_, tokenizer_, options_, prompted, finish, options.truncation_side);
  return vectors;
}

void Embedder::embed_texts(std::span<const Text> texts,
                           const std::function<void(std::span<const TextVector>)>& sink,
                           const VectorOptions& options) const {
  warn(options_, answer_all(EmbedderCall{*this, options}, source_of(texts, std::identity()),
                            [&](const auto& /*texts*/, const auto& vectors) { sink(vectors); }));
}

void Embedder::embed_lines(const std::filesystem::path& file,
                           const std::function<void(std::span<const TextVector>)>& sink,
                           const std::string& encoding) const {
  formats::LineReader lines(file, {.encoding = encoding});
  if (const std::string warning = formats::warning_if_table(lines, file, 1); !warning.empty())
    warn(options_, {warning});
  const auto next = [&] {
    const std::optional<std::string_view> line = lines.next();
    return line ? std::optional(Text{std::string(*line)}) : std::nullopt;
  };
  const ItemSource<Text> source{.next = next,
                                .text_of = std::identity(),
                                .share_done = [&] { return lines.share_read(); },
                                .is_ready = [&] { return lines.ready(); },
                                .unit = "lines"};
  warn(options_,
       answer_all(*this, source, [&](const auto& /*texts*/, const auto& vectors) { sink(vectors); }));
}

void Embedder::embed_rows(const std::filesystem::path& table,
                          const std::function<void(std::span<const TextVector>)>& sink,
                          const TableFormat& format) const {
  TextRows rows(table, format, {}, RowUse::unlabelled);
  const std::vector<std::string> warnings =
      answer_all(*this, rows.source(), [&](const auto& /*rows*/, const auto& vectors) { sink(vectors); });
  warn(options_, rows.warnings());
  warn(options_, warnings);
}

}  // namespace levin::tasks
