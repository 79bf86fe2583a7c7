#include <gmock/gmock.h>

#include <fstream>

#include "core/files.hpp"
#include "formats/json.hpp"
#include "formats/safetensors.hpp"
#include "levin/tasks/fill_mask.hpp"
#include "levin/tasks/pretraining_models.hpp"
#include "support/bert_samples.hpp"
#include "support/errors.hpp"

namespace levin::models {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using testing::error_from;
using ::testing::HasSubstr;

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  const std::size_t place = text.find(from);
  return place == std::string::npos ? text : text.replace(place, from.size(), to);
}

// A copy of the fixture, to alter.
class Folder : public ::testing::Test {
 protected:
  Folder() { fs::copy(testing::bert_fixture(), folder_.path()); }

  void edit(const char* file, const std::string& from, const std::string& to) const {
    const std::string text = read_file(folder_ / file);
    ASSERT_THAT(text, HasSubstr(from));
    folder_.write(file, replaced(text, from, to));
  }

  void store(const NamedArrays& weights) const {
    formats::write_safetensors(folder_ / "model.safetensors", {weights});
  }

  SavedModel load() const { return SavedModel::load(folder_.path()); }

  LoadReport load_into_model() const {
    const SavedModel saved = load();
    Parameters parameters;
    const tasks::PretrainingModel model(parameters.root(), saved.config);
    return saved.load_into(parameters);
  }

  std::string refusal() const {
    return error_from<InputError>([&] { load_into_model(); });
  }

  testing::TempDir folder_;
  SavedModel original_ = SavedModel::load(testing::bert_fixture());
};

TEST(Config, TheSixSizesHaveThePublishedNumbersOfParameters) {
  // With the pooler, as transformers counts a BertModel.
  const std::map<std::string, std::int64_t> counts{{"tiny", 4'385'920},   {"mini", 11'170'560},
                                                   {"small", 28'763'648}, {"medium", 41'373'184},
                                                   {"base", 109'482'240}, {"large", 335'141'888}};
  for (const auto& [size, count] : counts) {
    const Config config = Config::of_size(size);
    const Parameters parameters;
    const Encoder encoder(parameters.root(), config);
    const Linear pooler(parameters.root() / "pooler", config.width, config.width);
    EXPECT_EQ(parameters.count(), count) << size;
    EXPECT_EQ(config.width, 64 * config.heads);
  }
  EXPECT_THAT(error_from<InputError>([] { Config::of_size("huge"); }), HasSubstr("no model size 'huge'"));
}

TEST_F(Folder, WhatIsSavedComesBack) {
  original_.tokenizer = Tokenizer(original_.tokenizer.vocabulary(), {.cased = true, .strip_accents = true});
  original_.head = {
      "BertForSequenceClassification", {"no", "yes"}, "single_label_classification", {"a", "b"}, "c", 20};
  original_.save(folder_.path());
  const SavedModel loaded = load();
  EXPECT_EQ(loaded.config, original_.config);
  EXPECT_TRUE(loaded.weights == original_.weights);
  EXPECT_EQ(loaded.tokenizer.fingerprint(), original_.tokenizer.fingerprint());
  EXPECT_EQ(loaded.head.architecture, "BertForSequenceClassification");
  EXPECT_THAT(loaded.head.labels, ElementsAre("no", "yes"));
  EXPECT_THAT(loaded.head.text_columns, ElementsAre("a", "b"));
  EXPECT_EQ(loaded.head.sequence_length, 20);
  EXPECT_TRUE(fs::exists(folder_ / "reference.safetensors"));
}

TEST_F(Folder, OlderNamesGiveTheSameWeights) {
  NamedArrays renamed;
  for (const auto& [name, values] : original_.weights) {
    const std::string old = replaced(replaced(name, "Norm.weight", "Norm.gamma"), "Norm.bias", "Norm.beta");
    renamed[replaced(replaced(old, "bert.", ""), "predictions.bias", "predictions.decoder.bias")] = values;
  }
  renamed["cls.predictions.decoder.weight"] = renamed.at("embeddings.word_embeddings.weight");
  renamed["embeddings.position_ids"] = Array(DType::i32, {1, 24});
  store(renamed);
  EXPECT_TRUE(load().weights == original_.weights);
}

TEST_F(Folder, Bf16WeightsAreWidened) {
  NamedArrays narrow;
  for (const auto& [name, values] : original_.weights) narrow[name] = values.cast(DType::bf16);
  store(narrow);
  for (const auto& [name, values] : load().weights)
    EXPECT_TRUE(values == narrow.at(name).cast(DType::f32)) << name;
}

TEST_F(Folder, ShardsAreJoinedButCannotLieOutside) {
  fs::remove(folder_ / "model.safetensors");
  NamedArrays rest = original_.weights;
  NamedArrays first;
  first.insert(rest.extract(rest.begin()));
  formats::write_safetensors(folder_ / "1.safetensors", {first});
  formats::write_safetensors(folder_ / "2.safetensors", {rest});
  folder_.write("model.safetensors.index.json",
                R"({"weight_map": {"a": "1.safetensors", "b": "2.safetensors"}})");
  EXPECT_TRUE(load().weights == original_.weights);
  edit("model.safetensors.index.json", "2.safe", "../2.safe");
  EXPECT_THAT(refusal(), HasSubstr("outside its folder"));
}

TEST_F(Folder, UnusedAndNewTensorsAreListed) {
  NamedArrays weights = original_.weights;
  weights.erase("cls.seq_relationship.bias");
  weights["classifier.bias"] = Array(DType::f32, {2});
  store(weights);
  EXPECT_THAT(describe(load_into_model()), ElementsAre("Tensors left unused: classifier.bias",
                                                       "Tensors newly made: cls.seq_relationship.bias"));
}

TEST_F(Folder, LoadingNothingOrAnEncoderInAnotherScopeIsAnError) {
  Parameters parameters;
  EXPECT_THAT(error_from<InputError>([&] { original_.load_into(parameters); }),
              HasSubstr("build the model first"));
  const Encoder encoder(parameters.root() / "text", original_.config);
  EXPECT_THAT(error_from<InputError>([&] { parameters.set_all(original_.weights); }),
              HasSubstr("the parameters are such as text.embeddings."));
  const int width = original_.config.width;
  const Linear pooler(parameters.root() / "bert" / "pooler" / "dense", width, width);
  EXPECT_THAT(error_from<InputError>([&] { original_.load_into(parameters); }),
              HasSubstr("has text.embeddings.word_embeddings.weight, where the model has bert.embeddings."));
}

TEST_F(Folder, WeightsMustFitTheConfiguration) {
  edit("config.json", R"("num_hidden_layers": 2)", R"("num_hidden_layers": 3)");
  EXPECT_THAT(refusal(), HasSubstr("lack bert.encoder.layer.2."));
  edit("config.json", R"("intermediate_size": 40)", R"("intermediate_size": 41)");
  EXPECT_THAT(refusal(), HasSubstr("is [40, 24], but its config.json calls for [41, 24]"));
  edit("config.json", R"("vocab_size": 61)", R"("vocab_size": 60)");
  EXPECT_THAT(refusal(), HasSubstr("a vocabulary of 61 tokens, but a model for only 60"));
  edit("config.json", R"("num_attention_heads": 3)", R"("num_attention_heads": 5)");
  EXPECT_THAT(refusal(), HasSubstr("config.json: a model's width, 24, must be a multiple of its 5 heads"));
}

TEST_F(Folder, OtherKindsOfModelAreRefusedByName) {
  NamedArrays untied = original_.weights;
  untied["cls.predictions.decoder.weight"] = Array(DType::f32, {61, 24});
  store(untied);
  EXPECT_THAT(refusal(), HasSubstr("weights of its own"));
  fs::rename(folder_ / "model.safetensors", folder_ / "pytorch_model.bin");
  EXPECT_THAT(refusal(), HasSubstr("only as a pickle (pytorch_model.bin)"));
  edit("tokenizer_config.json", "BertTokenizer", "BertJapaneseTokenizer");
  EXPECT_THAT(refusal(), HasSubstr("BertJapaneseTokenizer"));
  edit("config.json", R"("gelu")", R"("mish")");
  EXPECT_THAT(refusal(), HasSubstr("hidden_act 'mish'"));
  edit("config.json", R"("bert")", R"("deberta-v2")");
  EXPECT_THAT(refusal(), HasSubstr("model_type 'deberta-v2'"));
}

TEST_F(Folder, ATokenizerClassInTheConfigCounts) {
  fs::remove(folder_ / "tokenizer_config.json");
  edit("config.json", R"("model_type")", R"("tokenizer_class": "BertJapaneseTokenizer", "model_type")");
  EXPECT_THAT(refusal(), HasSubstr("tokenizer_class 'BertJapaneseTokenizer'"));
}

TEST_F(Folder, SettingsThatLevinDoesNotUseSurviveASave) {
  edit("config.json", R"("classifier_dropout": null)", R"("classifier_dropout": 0.25, "team": {"a": [1]})");
  edit("config.json", R"("tie_word_embeddings": true)", R"("tie_word_embeddings": false)");
  load().save(folder_ / "again");
  EXPECT_EQ(load_config(folder_ / "again").classifier_dropout, 0.25);
  const auto saved = formats::JsonObject::read(folder_ / "again/config.json");
  EXPECT_TRUE(saved.get("tie_word_embeddings", true)) << "as the saved weights are";
  EXPECT_THAT(saved.get<formats::JsonObject>("team").get<std::vector<std::int64_t>>("a"), ElementsAre(1));
}

TEST_F(Folder, CasingComesFromTheTokenizersOwnFiles) {
  const auto is_cased = [&] { return load_tokenizer(folder_.path()).options().cased; };
  EXPECT_FALSE(is_cased());
  edit("tokenizer_config.json", R"("do_lower_case": true)", R"("do_lower_case": false)");
  EXPECT_TRUE(is_cased());
  fs::remove(folder_ / "tokenizer_config.json");
  EXPECT_FALSE(is_cased());
  edit("tokenizer.json", R"("lowercase": true)", R"("lowercase": false)");
  EXPECT_TRUE(is_cased());

  fs::remove(folder_ / "tokenizer.json");
  EXPECT_THAT(error_from<InputError>(is_cased), HasSubstr("has no tokenizer"));
  folder_.write("vocab.txt", testing::letter_vocabulary());
  EXPECT_FALSE(is_cased());
  std::string capitals = testing::letter_vocabulary();
  for (char letter = 'A'; letter <= 'Z'; ++letter) capitals.append({letter, 'x', '\n'});
  folder_.write("vocab.txt", capitals);
  EXPECT_THAT(error_from<InputError>(is_cased), HasSubstr("do_lower_case"));
}

TEST_F(Folder, FindsAModelOrARunAndReportsAMistypedFolder) {
  EXPECT_EQ(find_model(folder_.path()), folder_.path());
  const auto failure = [&](const char* name) {
    return error_from<InputError>([&] { find_model(folder_ / name); });
  };
  EXPECT_THAT(failure("rnu"), HasSubstr("there is no model folder"));
  EXPECT_THAT(failure("config.json"), HasSubstr("is a file"));
  folder_.write("run/run.json", read_file(testing::source_dir() / "tests/fixtures/run_version_1/run.json"));
  EXPECT_THAT(failure("run"), HasSubstr("has not saved a model yet"));
  original_.save(folder_ / "run/model");
  EXPECT_EQ(find_model(folder_ / "run"), folder_ / "run/model");
}

TEST_F(Folder, FillMaskNeedsAHeadAndAMask) {
  const tasks::MaskFiller filler(original_);
  EXPECT_EQ(filler("a [MASK] b", 100).at(0).size(), 61U);
  EXPECT_THAT(error_from<InputError>([&] { filler("a [mask] b"); }), HasSubstr("no [MASK]"));
  EXPECT_THAT(error_from<InputError>([&] { filler(std::string(30, 'a') + " [MASK]"); }),
              HasSubstr("at most 24"));
  original_.weights.erase("cls.predictions.transform.dense.weight");
  EXPECT_THAT(error_from<InputError>([&] { tasks::MaskFiller{original_}; }),
              HasSubstr("no masked-word head"));
}

TEST_F(Folder, AMappedModelIsAValueThatOutlivesItsFile) {
  const SavedModel copied = load();
  SavedModel mapped = SavedModel::map(folder_.path());
  const std::string name = mapped.weights.begin()->first;
  mapped.weights[name].mutable_values<float>()[0] += 1;
  EXPECT_EQ(load().weights, copied.weights);

  mapped.weights[name] = copied.weights.at(name);
  store({});  // It is replaced, as a run that saves into this folder would do it.
  EXPECT_EQ(mapped.weights, copied.weights);
}

TEST_F(Folder, AMappedModelWhoseFileIsCutShortGivesAnErrorAndNoAnswer) {
  const tasks::MaskFiller filler(SavedModel::map(folder_.path()),
                                 {.run = {.accelerator = {.kind = AcceleratorKind::cpu}}});
  EXPECT_FALSE(filler("a [MASK] c").empty());
  fs::resize_file(folder_ / "model.safetensors", 100);
  EXPECT_THAT(error_from([&] { filler("a [MASK] c"); }),
              HasSubstr("model.safetensors was cut short or changed"));
}

TEST_F(Folder, AMappedModelWhoseFileIsWrittenToGivesAnErrorAndNoMixOfTwoModels) {
  const fs::path file = folder_ / "model.safetensors";
  fs::last_write_time(file, fs::last_write_time(file) - std::chrono::seconds(1));  // The clock is coarse.
  const tasks::MaskFiller filler(SavedModel::map(folder_.path()),
                                 {.run = {.accelerator = {.kind = AcceleratorKind::cpu}}});
  EXPECT_FALSE(filler("a [MASK] c").empty());
  std::fstream(file, std::ios::in | std::ios::out).seekp(-100, std::ios::end).put('x');
  EXPECT_THAT(error_from([&] { filler("a [MASK] c"); }), HasSubstr("was cut short or changed"));
}

}  // namespace
}  // namespace levin::models
