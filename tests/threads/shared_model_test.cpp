// What docs/library.md allows several threads to do. `make test-threads` runs it under ThreadSanitizer.

#include <gtest/gtest.h>

#include <future>

#include "levin/tasks/classification.hpp"
#include "levin/tasks/embedding.hpp"
#include "levin/tasks/fill_mask.hpp"
#include "levin/tasks/loaded_model.hpp"
#include "support/bert_samples.hpp"

namespace levin::tasks {
namespace {

using Numbers = std::vector<double>;

// Batches of many sizes, so that threads also compile at the same time.
std::vector<Text> texts_of(int round) {
  std::vector<Text> texts(1 + round % 5);
  for (int word = 0; word < 4 * round; ++word)
    texts[word % texts.size()].first += {static_cast<char>('a' + word % 26), ' '};
  return texts;
}

// The threads come first, while nothing has been compiled yet.
void expect_same_on_threads(const std::function<Numbers(int round)>& work) {
  const auto all_rounds = [&] {
    std::vector<Numbers> results;
    results.reserve(8);
    for (int round = 0; round < 8; ++round) results.push_back(work(round));
    return results;
  };
  std::array<std::future<std::vector<Numbers>>, 4> threads;
  for (auto& thread : threads) thread = std::async(std::launch::async, all_rounds);
  for (auto& thread : threads) thread.wait();
  const std::vector<Numbers> alone = all_rounds();
  for (auto& thread : threads) EXPECT_EQ(thread.get(), alone);
}

Numbers numbers_in(const std::vector<TextVector>& vectors) {
  Numbers numbers;
  for (const TextVector& vector : vectors)
    numbers.insert(numbers.end(), vector.values.begin(), vector.values.end());
  return numbers;
}

class SharedModel : public ::testing::Test {
 protected:
  InferenceOptions options{.run = {.accelerator = {.kind = AcceleratorKind::cpu, .threads = 2}}};
  models::SavedModel bert = models::SavedModel::load(testing::bert_fixture());
};

TEST_F(SharedModel, ClassifiesTextsAndFiles) {
  const LoadedModel model(
      models::SavedModel::load(testing::source_dir() / "tests/fixtures/finetune_version_1/model"), options);
  const std::array tables{testing::source_dir() / "tests/fixtures/letters.csv"};
  expect_same_on_threads([&](int round) {
    Numbers numbers{model.pipeline().evaluate(tables).metrics.at("loss")};
    for (const JobAnswer& answer : model.pipeline().answer(texts_of(round)))
      numbers.push_back(answer.value.at("scores").members().front().second.number());
    return numbers;
  });
}

TEST_F(SharedModel, Embeds) {
  const Embedder embedder(bert, {}, options);
  expect_same_on_threads([&](int round) { return numbers_in(embedder(texts_of(round))); });
}

TEST_F(SharedModel, FillsMasks) {
  const MaskFiller filler(bert, options);
  expect_same_on_threads(
      [&](int round) { return Numbers{filler(texts_of(round)[0].first + "[MASK]", 1)[0][0].score}; });
}

TEST_F(SharedModel, IsLoadedAndOpenedOnSeveralThreads) {
  expect_same_on_threads([&](int round) {
    const models::SavedModel model =
        round % 2 == 0 ? bert : models::SavedModel::load(testing::bert_fixture());
    return numbers_in(Embedder(model, {.pooling = Pooling::cls}, options)(texts_of(round)));
  });
}

TEST_F(SharedModel, EmbedsAFileInInt8WhileTheNextBatchIsRead) {
  options.run.precision = precision_named("int8");
  options.batch_size = 3;
  const Embedder embedder(models::SavedModel::map(testing::bert_fixture()), {}, options);
  const testing::TempDir folder;
  const auto file = folder.write("lines.txt", testing::letter_corpus(1, 20));
  expect_same_on_threads([&](int /*round*/) {
    std::vector<TextVector> vectors;
    embedder.embed_lines(file,
                         [&](auto batch) { vectors.insert(vectors.end(), batch.begin(), batch.end()); });
    EXPECT_EQ(vectors.size(), 21U);
    return numbers_in(vectors);
  });
}

}  // namespace
}  // namespace levin::tasks
