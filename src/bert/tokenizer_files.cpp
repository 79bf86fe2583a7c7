#include <nlohmann/json.hpp>

#include <optional>

#include "bert/folder_files.hpp"
#include "core/fail.hpp"
#include "core/files.hpp"
#include "formats/json.hpp"

namespace levin::bert {
namespace {

namespace fs = std::filesystem;
using formats::Json;
using formats::JsonObject;

std::optional<JsonObject> read_if_there(const fs::path& path) {
  if (!is_present(path)) return std::nullopt;
  return JsonObject::read(path);
}

void expect_wordpiece(const JsonObject& pipeline) {
  const auto model = pipeline.get<JsonObject>("model");
  const auto type = model.get<std::string>("type", "WordPiece");
  if (type != "WordPiece") {
    refuse("{} holds a {} tokenizer, and Levin has only BERT's WordPiece", pipeline.source(), type);
  }
  for (const JsonObject& added : pipeline.get<std::vector<JsonObject>>("added_tokens", {})) {
    if (added.get("special", false)) continue;
    refuse("{} adds the token '{}' to its vocabulary, and Levin would not cut text in the same way",
           pipeline.source(), added.get<std::string>("content"));
  }
}

// Other classes cut words in their own way before WordPiece, as the Japanese one does.
void expect_bert_class(const JsonObject& settings) {
  const auto name = settings.get<std::string>("tokenizer_class", "BertTokenizer");
  for (const char* known : {"BertTokenizer", "DistilBertTokenizer", "ElectraTokenizer",
                            "PreTrainedTokenizerFast", "TokenizersBackend"}) {
    if (name.starts_with(known)) return;
  }
  refuse("{} asks for a {}, and Levin has only BERT's WordPiece", settings.source(), name);
}

Vocabulary vocabulary_of(const JsonObject& pipeline) {
  const auto ids = pipeline.get<JsonObject>("model").get<JsonObject>("vocab");
  const std::vector<std::string> names = ids.keys();
  std::vector<std::string> tokens(names.size());
  for (const std::string& name : names) {
    const auto id = ids.get<std::uint64_t>(name);
    if (id >= tokens.size() || !tokens[id].empty()) {
      refuse("{}: the ids must run from 0 with no gap or repeat, but '{}' has {}", pipeline.source(), name,
             id);
    }
    tokens[id] = name;
  }
  return Vocabulary(std::move(tokens));
}

// The two files call the same options by different names.
struct OptionNames {
  const char* lower_case;
  const char* split_chinese;
};

// Returns whether the casing was stated.
bool read_options(const JsonObject& source, OptionNames names, TokenizerOptions& options) {
  options.cased = !source.get(names.lower_case, !options.cased);
  if (source.has("strip_accents")) options.strip_accents = source.get<bool>("strip_accents");
  options.split_chinese = source.get(names.split_chinese, options.split_chinese);
  return source.has(names.lower_case);
}

bool read_normalizer(const JsonObject& pipeline, TokenizerOptions& options) {
  if (!pipeline.has("normalizer")) return false;
  const auto normalizer = pipeline.get<JsonObject>("normalizer");
  const auto type = normalizer.get<std::string>("type");
  if (type != "BertNormalizer") {
    refuse("{} has a normalizer of the type {}, and Levin has only BertNormalizer", pipeline.source(), type);
  }
  return read_options(normalizer, {"lowercase", "handle_chinese_chars"}, options);
}

// With nothing stated, transformers lower-cases. That is right unless the vocabulary is full of capitals.
void expect_uncased(const fs::path& folder) {
  try {
    Tokenizer::load(folder / kVocabularyFile);
  } catch (const InputError&) {
    refuse(R"({} has a cased vocabulary but does not say so; put {{"do_lower_case": false}} in its {})",
           folder.string(), kSettingsFile);
  }
}

Json strip_accents_of(const TokenizerOptions& options) {
  return options.strip_accents ? Json(*options.strip_accents) : Json(nullptr);
}

Json pipeline_of(const Tokenizer& tokenizer) {
  const Vocabulary& vocabulary = tokenizer.vocabulary();
  const SpecialIds& special = tokenizer.special();
  Json file = Json::parse(R"({
    "version": "1.0", "truncation": null, "padding": null,
    "normalizer": {"type": "BertNormalizer", "clean_text": true},
    "pre_tokenizer": {"type": "BertPreTokenizer"},
    "post_processor": {"type": "BertProcessing"},
    "decoder": {"type": "WordPiece", "prefix": "##", "cleanup": true},
    "model": {"type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##",
              "max_input_chars_per_word": 100}})");
  file["normalizer"]["lowercase"] = !tokenizer.options().cased;
  file["normalizer"]["strip_accents"] = strip_accents_of(tokenizer.options());
  file["normalizer"]["handle_chinese_chars"] = tokenizer.options().split_chinese;
  file["post_processor"]["cls"] = Json::array({"[CLS]", special.cls});
  file["post_processor"]["sep"] = Json::array({"[SEP]", special.sep});
  for (const std::int32_t id : {special.pad, special.unknown, special.cls, special.sep, special.mask}) {
    file["added_tokens"].push_back({{"id", id},
                                    {"content", vocabulary.token(id)},
                                    {"special", true},
                                    {"single_word", false},
                                    {"lstrip", false},
                                    {"rstrip", false},
                                    {"normalized", false}});
  }
  Json& ids = file["model"]["vocab"];
  for (std::int32_t id = 0; id < vocabulary.size(); ++id) ids[vocabulary.token(id)] = id;
  return file;
}

}  // namespace

Tokenizer load_tokenizer(const fs::path& folder) {
  const std::optional<JsonObject> pipeline = read_if_there(folder / kPipelineFile);
  const std::optional<JsonObject> settings = read_if_there(folder / kSettingsFile);
  const bool has_list = is_present(folder / kVocabularyFile);
  TokenizerOptions options;
  bool casing_stated = false;
  if (pipeline) {
    expect_wordpiece(*pipeline);
    casing_stated = read_normalizer(*pipeline, options);
  }
  if (settings) {
    expect_bert_class(*settings);
    casing_stated |= read_options(*settings, {"do_lower_case", "tokenize_chinese_chars"}, options);
  }
  if (!has_list) {
    if (!pipeline)
      refuse("{} has no tokenizer: it needs {} or {}", folder.string(), kVocabularyFile, kPipelineFile);
    return Tokenizer(vocabulary_of(*pipeline), options);
  }
  Tokenizer tokenizer(Vocabulary::load(folder / kVocabularyFile), options);
  if (!casing_stated) expect_uncased(folder);
  return tokenizer;
}

void expect_agreement(const Tokenizer& known, const std::string& owner, const fs::path& vocabulary,
                      std::optional<bool> cased) {
  if (cased && *cased != known.options().cased) {
    refuse("{} is {}, and this run was asked to be {}", owner, known.options().cased ? "cased" : "uncased",
           *cased ? "cased" : "uncased");
  }
  if (vocabulary.empty()) return;
  const Vocabulary given = Vocabulary::load(vocabulary);
  if (given.fingerprint() != known.vocabulary().fingerprint()) {
    refuse("{} ({} tokens) is not the vocabulary of {} ({} tokens); leave out --vocab to use that one",
           vocabulary.string(), given.size(), owner, known.vocabulary().size());
  }
}

void save_tokenizer(const Tokenizer& tokenizer, int max_length, const fs::path& folder) {
  tokenizer.vocabulary().save(folder / kVocabularyFile);
  formats::write_json(folder / kPipelineFile, pipeline_of(tokenizer));
  formats::write_json(folder / kSettingsFile, {{"tokenizer_class", "BertTokenizer"},
                                               {"do_lower_case", !tokenizer.options().cased},
                                               {"strip_accents", strip_accents_of(tokenizer.options())},
                                               {"tokenize_chinese_chars", tokenizer.options().split_chinese},
                                               {"model_max_length", max_length}});
}

}  // namespace levin::bert
