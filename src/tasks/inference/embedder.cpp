#include <algorithm>
#include <functional>
#include <utility>

#include "core/fail.hpp"
#include "formats/table_start.hpp"
#include "levin/models/encoder.hpp"
#include "levin/tasks/embedding.hpp"
#include "models/folder_files.hpp"
#include "models/mean_head.hpp"
#include "tasks/inference/answer_table.hpp"
#include "tasks/inference/bag.hpp"
#include "tasks/inference/pooling.hpp"
#include "tasks/inference/text_batches.hpp"
#include "tasks/tables/rows.hpp"

namespace levin::tasks {
namespace {

using models::SentenceModules;
using Pool = SentenceModules::Pool;

std::shared_ptr<const SentenceModules> modules_for(const models::SavedModel& model,
                                                   const EmbeddingOptions& options) {
  auto modules = std::make_shared<SentenceModules>(model.modules ? *model.modules : SentenceModules());
  modules->files.clear();
  if (!are_known(model.modules)) modules->max_length = model.max_length;
  if (options.prompt) modules->prompt = *options.prompt;
  if (options.pooling) {
    modules->pools = {options.pooling == Pooling::mean ? Pool::mean : Pool::cls};
    modules->stages.clear();
    modules->normalizes = false;
    modules->kept_width = 0;
  } else if (!modules->refusal.empty()) {
    throw InputError(modules->refusal + ". With `pooling`, the encoder's own states are pooled");
  }
  return modules;
}

// The usual kinds of pooling are left to the device, which then sends back one row for a text.
bool pools_on_device(const SentenceModules& modules) {
  return modules.pools_prompt &&
         (modules.pools == std::vector{Pool::mean} || modules.pools == std::vector{Pool::cls});
}

auto call_of(const Embedder& embedder, const CallOptions& call) {
  warn(embedder.options(), embedder.warnings(call));
  return model_call(embedder, [&](std::span<const Text> texts) { return embedder(texts, call); });
}

auto without_items(const Embedder::Sink& sink) {
  return [&sink](const auto& /*items*/, const std::vector<TextVector>& vectors) { sink(vectors); };
}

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

TextRows rows_to_embed(const std::filesystem::path& table, const TableFormat& format) {
  using formats::TableForm;
  return rows_of_texts(table, format,
                       format.text_columns.empty() ? TableForm::text_or_automatic : TableForm::automatic);
}

template <class Sink>
void embed_all(const Embedder& embedder, TextRows& rows, const CallOptions& call, const Sink& sink) {
  ItemSource<formats::Row> source = rows.source();
  if (!rows.table().is_list_of_texts()) return answer_rows(call_of(embedder, call), rows, source, sink);
  source.unit = "lines";
  warn(embedder.options(), answer_all(call_of(embedder, call), source, sink));
}

}  // namespace

Embedder::Embedder(const models::SavedModel& model, const EmbeddingOptions& embedding,
                   InferenceOptions options)
    : Embedder(modules_for(model, embedding), model, std::move(options)) {
  normalize_ = embedding.normalize;
  if (!embedding.prompt) undeclared_prompt_ = models::undeclared_prompt(model);
}

Embedder::Embedder(std::shared_ptr<const SentenceModules> modules, const models::SavedModel& model,
                   InferenceOptions options)
    : TextModel(model, with_length(model.head, modules->max_length, model), std::move(options),
                [&](const models::HeadInfo& /*head*/) { return load_encoder(model, *modules); }),
      modules_(std::move(modules)),
      state_width_(model.config.width) {
  if (modules_->lower_case) lower_case();
  width();  // Checks that the dense layers fit.
}

std::string Embedder::pooling() const { return modules_->pooling_name(); }

std::int64_t Embedder::width(const CallOptions& call) const {
  const std::int64_t whole = vector_width(*modules_, state_width_);
  if (call.dimensions < 0 || call.dimensions > whole)
    refuse("the model's vectors have {} dimensions, so {} cannot be kept", whole, call.dimensions);
  return call.dimensions > 0 ? call.dimensions : whole;
}

std::vector<std::string> Embedder::warnings(const CallOptions& call) const {
  if (undeclared_prompt_.empty() || call.prompt || call.prompt_name) return {};
  return {fmt::format(
      "this model was trained with \"{}\" before each text, or \"passage: \" before one that is searched, "
      "and its folder does not say so. Give that as `prompt`, or an empty one if your texts have it",
      undeclared_prompt_)};
}

std::vector<TextVector> Embedder::operator()(std::span<const Text> texts, const CallOptions& call) const {
  const std::int64_t kept_width = width(call);
  const std::optional<bool> asked = call.normalize ? call.normalize : normalize_;
  const bool normalizes = asked.value_or(modules_->normalizes);
  // sentence-transformers cuts a vector to the folder's own width after its last module.
  const bool cuts_last = !asked && call.dimensions == 0;
  const std::string prompt =
      chosen_prompt(call.prompt, call.prompt_name, *modules_).value_or(modules_->prompt);
  const std::int64_t skipped = unpooled_tokens(*modules_, prompt, tokenizer());
  std::vector<TextVector> vectors;
  const auto finish = [&](std::span<const float> output, bool truncated) {
    std::vector<float> values = pools_on_device(*modules_) ? std::vector(output.begin(), output.end())
                                                           : pool(*modules_, output, state_width_, skipped);
    transform(*modules_, values);
    expect_finite(values);
    if (normalizes && cuts_last) normalize(values);
    values.resize(kept_width);
    if (normalizes && !cuts_last) normalize(values);
    vectors.push_back({std::move(values), truncated});
  };
  const TextSettings settings{prompt, call.truncation_side};
  if (bag() != nullptr && pools_on_device(*modules_) && modules_->pools.front() == Pool::mean) {
    run_texts(
        *this, [&](const ModelInput& input) { return bag()->mean(input.ids); }, texts, settings, finish);
    bag()->expect_whole();
  } else {
    run_texts(*this, predictor(), texts, settings, finish);
  }
  return vectors;
}

double Embedder::similarity(std::span<const float> first, std::span<const float> second) const {
  if (first.size() != second.size()) refuse("the vectors have {} and {} values", first.size(), second.size());
  return tasks::similarity(modules_->similarity, first, second);
}

void Embedder::embed_texts(std::span<const Text> texts, const Sink& sink, const CallOptions& call) const {
  warn(options(), answer_all(call_of(*this, call), source_of(texts, std::identity()), without_items(sink)));
}

void Embedder::embed_lines(const std::filesystem::path& file, const Sink& sink, const std::string& encoding,
                           const CallOptions& call) const {
  formats::LineReader lines(file, {.encoding = encoding});
  if (const std::string warning = formats::warning_if_table(lines, file, 1); !warning.empty())
    warn(options(), {warning});
  const auto next = [&] {
    const std::optional<std::string_view> line = lines.next();
    return line ? std::optional(Text{std::string(*line)}) : std::nullopt;
  };
  const ItemSource<Text> source{.next = next,
                                .text_of = std::identity(),
                                .share_done = [&] { return lines.share_read(); },
                                .is_ready = [&] { return lines.ready(); },
                                .unit = "lines"};
  warn(options(), answer_all(call_of(*this, call), source, without_items(sink)));
}

void Embedder::embed_rows(const std::filesystem::path& table, const Sink& sink, const TableFormat& format,
                          const CallOptions& call) const {
  TextRows rows = rows_to_embed(table, format);
  embed_all(*this, rows, call, without_items(sink));
}

std::int64_t Embedder::write_rows(const std::filesystem::path& table, const std::filesystem::path& output,
                                  const TableFormat& format, const CallOptions& call) const {
  if (formats::output_form_of(output) != formats::OutputForm::parquet)
    refuse("vectors fit only the cells of Parquet, so the name {} must end in .parquet", output.string());
  TextRows rows = rows_to_embed(table, format);
  AnswerTable file(table, rows.table(), output, call.kept_columns,
                   {.answer = {{"embedding"}}, .vector_width = width(call)});
  std::int64_t count = 0;
  embed_all(*this, rows, call,
            [&](const std::vector<formats::Row>& batch, const std::vector<TextVector>& vectors) {
              for (std::size_t i = 0; i < batch.size(); ++i, ++count)
                file.add(batch[i], {.vector = vectors[i].values});
            });
  warn(options(), file.commit());
  return count;
}

}  // namespace levin::tasks
