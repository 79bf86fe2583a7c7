#include "tasks/driver/used_words.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "models/family.hpp"
#include "models/static.hpp"

namespace levin::tasks {
namespace {

constexpr const char* kIds = "input_ids";

class Renumbered final : public TaskDataset {
 public:
  Renumbered(std::unique_ptr<TaskDataset> rows, std::vector<std::int32_t> places, bool keeps_ids)
      : rows_(std::move(rows)), places_(std::move(places)), keeps_ids_(keeps_ids) {}

  std::int64_t size() const override { return rows_->size(); }
  std::uint64_t fingerprint() const override { return rows_->fingerprint(); }
  std::int64_t truncated() const override { return rows_->truncated(); }

  Example get(std::int64_t index, const Pass& pass) const override {
    Example example = rows_->get(index, pass);
    if (keeps_ids_) example.tokens[models::kVocabularyIds] = example.tokens.at(kIds);
    for (std::int32_t& id : example.tokens.at(kIds).mutable_values<std::int32_t>()) {
      id = places_.at(id);
      if (id < 0) fail("a dataset gave a word that it did not have before");
    }
    return example;
  }

 private:
  std::unique_ptr<TaskDataset> rows_;
  std::vector<std::int32_t> places_;
  bool keeps_ids_;
};

Array& table_of(models::SavedModel& model) {
  const std::string& name = family_of(model.config).names.word_embeddings;
  const auto found = model.weights.find(name);
  if (found == model.weights.end() || found->second.shape().size() != 2 ||
      found->second.shape()[0] != model.config.vocabulary_size) {
    refuse("the model's weights lack {} with a row for each of {} words", name, model.config.vocabulary_size);
  }
  return found->second;
}

void copy_row(const Array& from, std::int64_t row, Array& to, std::int64_t place) {
  const std::int64_t width = from.shape()[1];
  std::ranges::copy(from.values<float>().subspan(row * width, width),
                    to.mutable_values<float>().subspan(place * width).begin());
}

}  // namespace

UsedWords::UsedWords(models::SavedModel& model, std::initializer_list<const Dataset*> datasets)
    : table_(table_of(model)),
      places_(model.config.vocabulary_size, -1),
      keeps_ids_(model.config.bigrams > 0) {
  for (const Dataset* dataset : datasets) {
    for (std::int64_t index = 0; index < dataset->size(); ++index) {
      const Example example = dataset->get(index, {});
      for (const std::int32_t id : example.tokens.at(kIds).values<std::int32_t>()) places_.at(id) = 0;
    }
  }
  const auto count = static_cast<std::int32_t>(std::ranges::count(places_, 0));
  Array used(DType::f32, {count, table_.shape()[1]});
  for (std::int32_t id = 0, next = 0; id < std::ssize(places_); ++id) {
    if (places_[id] == 0) copy_row(table_, id, used, places_[id] = next++);
  }
  table_of(model) = used;
  model.config.vocabulary_size = count;
  model.config.words_are_renumbered = true;
}

std::vector<std::int32_t> UsedWords::ids() const {
  std::vector<std::int32_t> ids;
  for (std::int32_t id = 0; id < std::ssize(places_); ++id) {
    if (places_[id] >= 0) ids.push_back(id);
  }
  return ids;
}

std::unique_ptr<TaskDataset> UsedWords::renumbered(std::unique_ptr<TaskDataset> dataset) const {
  return std::make_unique<Renumbered>(std::move(dataset), places_, keeps_ids_);
}

// Rows that are as they were are not written, so frozen embeddings stay shared with the first table.
void UsedWords::restore(models::SavedModel& model) const {
  Array& used = table_of(model);
  Array table = table_;
  const std::int64_t width = table_.shape()[1];
  const auto row = [&](const Array& of, std::int64_t index) {
    return of.values<float>().subspan(index * width, width);
  };
  for (std::int64_t id = 0; id < std::ssize(places_); ++id) {
    if (places_[id] >= 0 && !std::ranges::equal(row(used, places_[id]), row(table_, id)))
      copy_row(used, places_[id], table, id);
  }
  used = std::move(table);
  model.config.vocabulary_size = static_cast<std::int32_t>(places_.size());
  model.config.words_are_renumbered = false;
}

}  // namespace levin::tasks
