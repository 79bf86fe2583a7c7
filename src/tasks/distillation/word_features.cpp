#include "tasks/distillation/word_features.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "models/family.hpp"
#include "tasks/distillation/similar_words.hpp"
#include "tasks/heads/matrix.hpp"
#include "tasks/inference/text_batches.hpp"

namespace levin::tasks {
namespace {

struct MeanStates {
  models::Encoder encoder;

  Tensor forward(Step& step, const Batch& batch) const {
    return batch.mean_over_tokens(encoder(step, batch));
  }
};

std::vector<Array> states_of(const std::set<std::int32_t>& ids, const models::SavedModel& teacher,
                             const InferenceOptions& options) {
  Parameters parameters;
  const MeanStates network{{encoder_scope(parameters.root(), teacher.config), teacher.config}};
  teacher.load_into(parameters);
  std::vector<Example> examples;
  examples.reserve(ids.size());
  for (const std::int32_t& id : ids)
    examples.push_back(models::make_example(teacher.tokenizer.model_input({&id, 1})));
  return outputs_for(Predictor(network, options.run), options, examples);
}

}  // namespace

WordFeatures::WordFeatures(const models::SavedModel& teacher, std::span<const std::int32_t> used,
                           const InferenceOptions& options)
    : embeddings_(teacher.weights.at(family_of(teacher.config).names.word_embeddings)),
      state_width_(teacher.config.width),
      states_(teacher.config.vocabulary_size),
      means_(width()),
      scales_(width(), 1) {
  std::set<std::int32_t> ids(used.begin(), used.end());
  for (std::int32_t id = 0; id < std::min(kCommonIds, teacher.config.vocabulary_size); ++id) ids.insert(id);
  auto id = ids.begin();
  for (Array& states : states_of(ids, teacher, options)) states_[*id++] = std::move(states);

  // Each column gets a mean of 0 and a variance of 1, among the tokens that are used.
  const Array rows = rows_of(used);
  const std::span values = rows.values<float>();
  const auto count = static_cast<float>(used.size());
  std::vector<float> variances(width(), 1e-8F);
  for (std::size_t i = 0; i < values.size(); ++i) means_[i % width()] += values[i] / count;
  for (std::size_t i = 0; i < values.size(); ++i)
    variances[i % width()] += (values[i] - means_[i % width()]) * (values[i] - means_[i % width()]) / count;
  std::ranges::transform(variances, scales_.begin(), [](float variance) { return 1 / std::sqrt(variance); });
}

void WordFeatures::write_row(std::int32_t id, std::span<float> row) const {
  const std::int64_t first = embeddings_.shape()[1];
  const std::span states = states_[id].values<float>();
  std::ranges::copy(embeddings_.values<float>().subspan(id * first, first), row.begin());
  std::ranges::copy(states.empty() ? std::span(means_).subspan(first) : states, row.begin() + first);
  for (std::size_t i = 0; i < row.size(); ++i) row[i] = (row[i] - means_[i]) * scales_[i];
}

Array WordFeatures::rows_of(std::span<const std::int32_t> ids) const {
  Array rows(DType::f32, {std::ssize(ids), width()});
  const std::span values = rows.mutable_values<float>();
  for (std::size_t i = 0; i < ids.size(); ++i) write_row(ids[i], values.subspan(i * width(), width()));
  return rows;
}

void WordFeatures::add_mapped(const Array& map, Array& table) const {
  const std::span weights = map.values<float>();
  auto value = table.mutable_values<float>().begin();
  std::vector<float> row(width());
  for (std::int32_t id = 0; id < table.shape()[0]; ++id) {
    write_row(id, row);
    for (std::size_t first = 0; first < weights.size(); first += row.size())
      *value++ += dot(row, weights.subspan(first));
  }
}

}  // namespace levin::tasks
