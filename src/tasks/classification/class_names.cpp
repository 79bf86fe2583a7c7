#include "tasks/classification/class_names.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "tasks/heads/linear_probe.hpp"
#include "tasks/inference/text_batches.hpp"

namespace levin::tasks {
namespace {

void set_direction(std::span<const float> features, std::span<const double> centre,
                   std::span<float> direction) {
  constexpr double kLeastLength = 1e-3;  // Less is rounding, as between two names that are all [UNK].
  double squares = 0;
  for (std::size_t i = 0; i < centre.size(); ++i) squares += std::pow(features[i] - centre[i], 2);
  const double length = std::sqrt(squares);
  for (std::size_t i = 0; i < centre.size() && length > kLeastLength; ++i)
    direction[i] = static_cast<float>((features[i] - centre[i]) / length);
}

}  // namespace

std::optional<Array> name_directions(const models::SavedModel& start, const TrainingOptions& training,
                                     const std::vector<std::string>& descriptions) {
  std::vector<std::size_t> named;
  std::vector<Example> examples;
  std::set<std::string> different;
  for (std::size_t id = 0; id < start.head.labels.size(); ++id) {
    const std::string name = class_text(start.head.labels[id], descriptions.empty() ? "" : descriptions[id]);
    if (name.empty()) continue;
    named.push_back(id);
    examples.push_back(encode({name}, start.tokenizer, start.head.sequence_length).example);
    different.insert(words_in(name));
  }
  if (different.size() < 2) return std::nullopt;

  const std::vector<Array> features = frozen_features(start, ExampleList(std::move(examples)), training);
  const std::int64_t width = features.front().size();
  std::vector<double> centre(width);
  for (const Array& row : features) {
    for (std::int64_t i = 0; i < width; ++i)
      centre[i] += row.values<float>()[i] / static_cast<double>(named.size());
  }
  Array directions(DType::f32, {std::ssize(start.head.labels), width});
  for (std::size_t i = 0; i < named.size(); ++i)
    set_direction(features[i].values<float>(), centre,
                  directions.mutable_values<float>().subspan(named[i] * width));
  return directions;
}

}  // namespace levin::tasks
