// Whatever is written in one of Levin's formats reads back the same.

#include <gtest/gtest.h>

#include "formats/cells.hpp"
#include "formats/safetensors.hpp"
#include "formats/table.hpp"
#include "formats/tfrecord.hpp"
#include "levin/models/folder.hpp"
#include "levin/token_store.hpp"
#include "support/draws.hpp"
#include "support/paths.hpp"
#include "train/files/checkpoint.hpp"
#include "train/files/logs.hpp"
#include "train/files/records.hpp"

namespace levin::testing {
namespace {

void for_each_seed(const std::function<void(Draws&, const TempDir&)>& property) {
  for (int seed = 0; seed < 30; ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Draws draws(seed);
    property(draws, TempDir());
  }
}

NamedArrays some_arrays(Draws& draws) {
  NamedArrays arrays;
  for (int count = draws.below(6); count > 0; --count) arrays[draws.text()] = draws.array();
  return arrays;
}

double some_number(Draws& draws) { return static_cast<double>(draws.integer()) / 7e9; }

Tokenizer some_tokenizer(Draws& draws) {
  return Tokenizer(Vocabulary::load(source_dir() / "tests/fixtures/text/store-v1/vocab.txt"),
                   {.cased = draws.below(2) == 0,
                    .strip_accents = draws.below(2) == 0,
                    .split_chinese = draws.below(2) == 0});
}

TEST(RoundTrip, Safetensors) {
  for_each_seed([](Draws& draws, const TempDir& folder) {
    const formats::Safetensors written{some_arrays(draws), {{draws.text(), draws.text()}}};
    formats::write_safetensors(folder / "file", written);
    const auto read = formats::read_safetensors(folder / "file");
    EXPECT_EQ(read.tensors, written.tensors);
    EXPECT_EQ(read.metadata, written.metadata);
  });
}

TEST(RoundTrip, TfRecords) {
  for_each_seed([](Draws& draws, const TempDir& folder) {
    std::vector<formats::TfExample> written(draws.below(5));
    std::string bytes;
    for (formats::TfExample& example : written) {
      for (int count = draws.below(30); count > 0; --count) {
        example.integers["i" + std::to_string(count % 3)].push_back(draws.integer());
        example.floats["f"].push_back(static_cast<float>(some_number(draws)));
      }
      bytes += formats::frame_record(formats::encode_example(example));
    }
    const formats::TfRecordReader reader(folder.write("file", bytes));
    std::vector<formats::TfExample> read;
    formats::TfRecordReader::Position position;
    while (const auto payload = reader.next(position)) read.push_back(formats::decode_example(*payload, ""));
    EXPECT_EQ(read, written);
  });
}

TEST(RoundTrip, Tables) {
  for_each_seed([](Draws& draws, const TempDir& folder) {
    const formats::Cells header{"text", "label", "more"};
    std::vector<formats::Cells> written(1 + draws.below(20));
    std::string text = formats::csv_line(header);
    for (formats::Cells& row : written)
      text += formats::csv_line(row = {draws.text(), draws.text(), draws.text()});
    formats::TableReader table(folder.write("table.csv", text), {.hints = {.wanted = header}});
    std::vector<formats::Cells> read;
    while (const auto row = table.next()) read.push_back(row->cells);
    EXPECT_EQ(read, written);
  });
}

TEST(RoundTrip, TokenStores) {
  for_each_seed([](Draws& draws, const TempDir& folder) {
    const Tokenizer tokenizer = some_tokenizer(draws);
    std::vector<std::vector<std::vector<std::int32_t>>> written(1 + draws.below(6));
    std::string text;
    for (auto& document : written) {
      for (int count = 1 + draws.below(5); count > 0; --count) {
        std::string sentence = draws.text();
        std::erase(sentence, '\n');
        document.push_back(tokenizer.encode(sentence));
        text += sentence + (count == 1 ? "\n\n" : "\n");
      }
    }
    TokenStore::prepare({.paths = {folder.write("text", text)}, .form = CorpusForm::sentences}, tokenizer,
                        folder / "store");
    const TokenStore store(folder / "store");
    decltype(written) read(store.document_count());
    for (std::int64_t sentence = 0; sentence < store.sentence_count(); ++sentence)
      store.append_sentence(sentence, read[store.document_of(sentence)].emplace_back());
    EXPECT_EQ(read, written);
    EXPECT_EQ(store.tokenizer().fingerprint(), tokenizer.fingerprint());
  });
}

TEST(RoundTrip, Checkpoints) {
  for_each_seed([](Draws& draws, const TempDir& folder) {
    const train::SavedState state{
        .description = {.fixed = {{"a", draws.text()}, {"b", draws.integer()}, {"c", some_number(draws)}}},
        .progress = {.step = draws.below(1 << 30),
                     .step_metrics = {{draws.text(), some_number(draws)}},
                     .callback_states = {{draws.text(), draws.text()}}}};
    const train::Checkpoint written{some_arrays(draws), some_arrays(draws), train::encode_state(state)};
    train::write_checkpoint(folder.path(), written);
    train::verify_checkpoint(folder.path());
    const train::Checkpoint read = train::read_checkpoint(folder.path());
    EXPECT_EQ(read.weights, written.weights);
    EXPECT_EQ(read.optimizer, written.optimizer);
    const auto [description, progress] = train::decode_state(read.state, "");
    EXPECT_EQ(description.fixed, state.description.fixed);
    EXPECT_EQ(progress.step, state.progress.step);
    EXPECT_EQ(progress.step_metrics, state.progress.step_metrics);
    EXPECT_EQ(progress.callback_states, state.progress.callback_states);
  });
}

TEST(RoundTrip, Metrics) {
  for_each_seed([](Draws& draws, const TempDir& folder) {
    std::map<std::string, std::vector<double>> written;
    for (int step = 1; step <= 12; ++step) {
      const MetricValues row{{"loss", some_number(draws)},
                             {"m" + std::to_string(draws.below(4)), some_number(draws)}};
      train::MetricsCsv(folder.path(), step - 1).append(step, row);
      for (const auto& [name, value] : row) written[name].push_back(value);
    }
    decltype(written) read;
    for (const auto& [name, curve] : train::read_curves(folder.path())) {
      for (const train::Point& point : curve) read[name].push_back(point.value);
    }
    EXPECT_EQ(read, written);
  });
}

TEST(RoundTrip, ModelFolders) {
  for_each_seed([](Draws& draws, const TempDir& folder) {
    const models::SavedModel written{
        .config = {.layers = 1 + draws.below(30),
                   .max_positions = 1 + draws.below(999),
                   .dropout = draws.below(99) / 101.0},
        .tokenizer = some_tokenizer(draws),
        .head = {.labels = {draws.text(), "b" + draws.text()},
                 .text_columns = {draws.text()},
                 .label_column = draws.text()},
        .weights = {{draws.text(), Array(static_cast<float>(some_number(draws)))}}};
    written.save(folder.path());
    const auto read = models::SavedModel::load(folder.path());
    EXPECT_EQ(read.config, written.config);
    EXPECT_EQ(read.tokenizer.fingerprint(), written.tokenizer.fingerprint());
    EXPECT_EQ(read.head.labels, written.head.labels);
    EXPECT_EQ(read.head.text_columns, written.head.text_columns);
    EXPECT_EQ(read.head.label_column, written.head.label_column);
    EXPECT_EQ(read.weights, written.weights);
  });
}

}  // namespace
}  // namespace levin::testing
