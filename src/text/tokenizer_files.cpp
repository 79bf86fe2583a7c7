#include "text/tokenizer_files.hpp"

#include <algorithm>
#include <charconv>
#include <map>
#include <nlohmann/json.hpp>

#include "core/fail.hpp"
#include "core/files.hpp"
#include "text/characters.hpp"
#include "text/pipeline/pipeline.hpp"
#include "text/pipeline/stages.hpp"

namespace levin::text {
namespace {

namespace fs = std::filesystem;
using formats::Json;
using formats::JsonObject;

// One of transformers' classes. Each follows some of the settings, and has its own defaults.
struct TokenizerClass {
  enum class Kind : std::uint8_t { wordpiece, byte_level, sentencepiece, generic };

  std::string_view name;
  std::string_view model_type;  // which has it unless its files name another
  Kind kind;
  bool gives_types;
  std::array<const char*, kRoleNames.size()> roles;
};

using Kind = TokenizerClass::Kind;
constexpr std::array kBrackets{"[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"};
constexpr std::array kAngles{"<pad>", "<unk>", "<s>", "</s>", "<mask>"};

constexpr auto kClasses = std::to_array<TokenizerClass>({
    {"BertTokenizer", "bert", Kind::wordpiece, true, kBrackets},
    {"ElectraTokenizer", "electra", Kind::wordpiece, true, kBrackets},
    {"DistilBertTokenizer", "distilbert", Kind::wordpiece, false, kBrackets},
    {"MPNetTokenizer", "mpnet", Kind::wordpiece, false, {"<pad>", "[UNK]", "<s>", "</s>", "<mask>"}},
    {"RobertaTokenizer", "roberta", Kind::byte_level, false, kAngles},
    {"XLMRobertaTokenizer", "xlm-roberta", Kind::sentencepiece, false, kAngles},
    {"CamembertTokenizer", "camembert", Kind::sentencepiece, false, kAngles},
    {"PreTrainedTokenizer", "", Kind::generic, false, kBrackets},
    {"TokenizersBackend", "", Kind::generic, false, kBrackets},
});

JsonObject read_or_empty(const fs::path& file) {
  return is_present(file) ? JsonObject::read(file) : JsonObject(Json::object(), file.string());
}

// Other classes cut words in their own way before their model sees them, as the Japanese one does.
const TokenizerClass& class_of(const JsonObject& settings, const JsonObject& config) {
  const JsonObject& source = settings.has("tokenizer_class") ? settings : config;
  const auto name = source.get<std::string>("tokenizer_class", "");
  const auto model_type = config.get<std::string>("model_type", "bert");
  for (const TokenizerClass& known : kClasses) {
    if (name.empty() ? known.model_type == model_type
                     : name == known.name || name == std::string(known.name) + "Fast")
      return known;
  }
  if (!name.empty()) refuse_setting(source, "tokenizer_class", name);
  return kClasses.back();
}

Json strip_accents_of(const TokenizerOptions& options) {
  return options.strip_accents ? Json(*options.strip_accents) : Json(nullptr);
}

bool has_stage(const Json& stages, const char* key, std::string_view type) {
  return stages.contains(key) && stages[key].contains("type") && stages[key]["type"] == type;
}

class FolderReader {
 public:
  explicit FolderReader(fs::path folder)
      : folder_(std::move(folder)),
        settings_(read_or_empty(folder_ / kSettingsFile)),
        class_(class_of(settings_, read_or_empty(folder_ / "config.json"))),
        has_pipeline_(is_present(folder_ / kPipelineFile)),
        description_(has_pipeline_ ? read_pipeline() : read_list()) {}

  Description read() && {
    const bool is_listed = settings_.has("added_tokens_decoder");
    if (is_listed) add_listed_tokens();
    const JsonObject named = is_listed ? settings_ : with_special_tokens_file();
    if (!is_listed) add_tokens_file(named);
    add_named_tokens(named);
    choose_roles(named);
    follow_settings();
    return std::move(description_);
  }

 private:
  std::vector<std::string> listed_tokens() const {
    const Vocabulary vocabulary = Vocabulary::load(folder_ / kVocabularyFile);
    return {vocabulary.tokens().begin(), vocabulary.tokens().end()};
  }

  // A token that a vocab.txt has twice leaves a gap in the ids of the tokenizer.json that was made from it.
  Description read_pipeline() const {
    Description description = Description::read(folder_ / kPipelineFile);
    if (description.unused_ids == 0 || !is_present(folder_ / kVocabularyFile)) return description;
    std::vector<std::string> listed = listed_tokens();
    const auto agree = [](const std::string& own, const std::string& line) {
      return own.empty() || own == line;
    };
    if (!std::ranges::equal(description.tokens, listed, agree)) return description;
    description.tokens = std::move(listed);
    description.unused_ids = 0;
    return description;
  }

  Description read_list() const {
    if (!is_present(folder_ / kVocabularyFile)) {
      refuse(
          "{} has no tokenizer: it needs {} or {}. If it has other files for one, load them in transformers "
          "and "
          "call save_pretrained",
          folder_.string(), kPipelineFile, kVocabularyFile);
    }
    return Description::of_bert(listed_tokens(), {});
  }

  bool is_added(std::string_view content) const {
    return std::ranges::count(description_.added, content, &AddedToken::content) > 0;
  }

  bool is_known(std::string_view content) const {
    return is_added(content) || std::ranges::find(description_.tokens, content) != description_.tokens.end();
  }

  void sort_added() { std::ranges::stable_sort(description_.added, {}, &AddedToken::id); }

  // They take the place of tokenizer.json's.
  void add_listed_tokens() {
    const auto listed = settings_.get<JsonObject>("added_tokens_decoder");
    std::map<std::string, AddedToken> by_content;
    for (const AddedToken& token : description_.added) by_content[token.content] = token;
    for (const std::string& id : listed.keys()) {
      AddedToken token = AddedToken::read(listed.get<JsonObject>(id));
      std::from_chars(id.data(), id.data() + id.size(), token.id);
      by_content[token.content] = token;
    }
    description_.added.clear();
    for (const auto& [content, token] : by_content) description_.added.push_back(token);
    sort_added();
  }

  JsonObject with_special_tokens_file() const {
    Json merged = settings_.json();
    merged.update(read_or_empty(folder_ / kSpecialTokensFile).json());
    return {std::move(merged), settings_.source()};
  }

  // The fields such as "mask_token", and the lists of further special tokens.
  static std::vector<AddedToken> named_tokens(const JsonObject& named) {
    std::vector<AddedToken> tokens;
    const auto add = [&](const Json& value) {
      if (value.is_string()) tokens.push_back({value.get<std::string>()});
      if (!value.is_object()) return;
      AddedToken& token = tokens.emplace_back(AddedToken::read({value, named.source()}));
      token.normalized = token.normalized && value.contains("normalized");
      token.special = true;
    };
    // New tokens get their ids in transformers' order.
    constexpr std::array kFirst{"bos_token", "eos_token", "unk_token", "sep_token",
                                "pad_token", "cls_token", "mask_token"};
    for (const char* key : kFirst) add(named.json().value(key, Json()));
    for (const std::string& key : named.keys()) {
      if (key.ends_with("_token") && std::ranges::count(kFirst, key) == 0) add(named.json()[key]);
    }
    for (const char* key : {"additional_special_tokens", "extra_special_tokens"})
      std::ranges::for_each(named.json().value(key, Json()), add);
    return tokens;
  }

  void add_tokens_file(const JsonObject& named) {
    const std::vector<AddedToken> special = named_tokens(named);
    const JsonObject ids = read_or_empty(folder_ / kAddedTokensFile);
    const std::vector<AddedToken> of_pipeline = description_.added;
    for (const std::string& content : ids.keys()) {
      if (std::ranges::count(of_pipeline, content, &AddedToken::content) > 0) continue;
      const bool is_special = std::ranges::count(special, content, &AddedToken::content) > 0;
      description_.added.push_back({.content = content,
                                    .special = is_special,
                                    .normalized = !is_special,
                                    .id = ids.get<int>(content)});
    }
    sort_added();
  }

  void add_named_tokens(const JsonObject& named) {
    for (const AddedToken& token : named_tokens(named)) {
      if (!is_added(token.content)) description_.added.push_back(token);
    }
  }

  static std::string content_of(const JsonObject& named, const std::string& key) {
    if (!named.has(key)) return "";
    return named.json()[key].is_object() ? named.get<JsonObject>(key).get<std::string>("content")
                                         : named.get<std::string>(key);
  }

  void choose_roles(const JsonObject& named) {
    constexpr std::array kStandIns{"", "", "bos_token", "eos_token", ""};
    for (std::size_t role = 0; role < kRoleNames.size(); ++role) {
      std::string& token = description_.roles[role];
      const char* usual = class_.roles[role];
      token = content_of(named, kRoleNames[role]);
      if (token.empty() && class_.kind != Kind::generic && is_known(usual)) token = usual;
      if (token.empty()) token = content_of(named, kStandIns[role]);
      for (const char* spelling : {kBrackets[role], kAngles[role]}) {
        if (token.empty() && (has_pipeline_ ? is_added(spelling) : is_known(spelling))) token = spelling;
      }
      if (token.empty() && !has_pipeline_)
        refuse("the vocabulary {} has no {} token", (folder_ / kVocabularyFile).string(), usual);
    }
  }

  // With nothing stated, transformers lower-cases. That is right unless the vocabulary is full of capitals.
  void follow_casing(Json& normalizer) const {
    if (!has_pipeline_ && !settings_.has("do_lower_case") && is_cased(description_.tokens)) {
      refuse(R"({} has a cased vocabulary but does not say so; put {{"do_lower_case": false}} in its {})",
             folder_.string(), kSettingsFile);
    }
    for (const auto& [setting, field] :
         {std::pair("do_lower_case", "lowercase"), std::pair("strip_accents", "strip_accents"),
          std::pair("tokenize_chinese_chars", "handle_chinese_chars")}) {
      if (settings_.has(setting)) normalizer[field] = settings_.get<bool>(setting);
    }
    if (settings_.json().contains("strip_accents"))
      normalizer["strip_accents"] = settings_.json()["strip_accents"];
  }

  void follow_settings() {
    Json stages = description_.stages.json();
    if (!has_pipeline_) stages["model"]["unk_token"] = description_.roles[1];
    if ((class_.kind == Kind::wordpiece || !has_pipeline_) &&
        has_stage(stages, "normalizer", "BertNormalizer"))
      follow_casing(stages["normalizer"]);
    if (class_.kind == Kind::sentencepiece && !settings_.get("add_prefix_space", true))
      refuse_setting(settings_, "add_prefix_space", "false");
    for (const auto& [key, type] :
         {std::pair("pre_tokenizer", "ByteLevel"), std::pair("post_processor", "RobertaProcessing")}) {
      if (class_.kind != Kind::byte_level || !has_stage(stages, key, type)) continue;
      stages[key]["add_prefix_space"] = settings_.get("add_prefix_space", false);
      stages[key]["trim_offsets"] = settings_.get("trim_offsets", true);
    }
    description_.stages = {std::move(stages), description_.stages.source()};
    if (class_.kind != Kind::generic)
      description_.usual_template = class_.roles == kBrackets ? "BertProcessing" : "RobertaProcessing";

    description_.splits_special = settings_.get("split_special_tokens", false);
    if (settings_.has("truncation_side"))
      description_.truncates_left = settings_.get<std::string>("truncation_side") == "left";
    const auto inputs = settings_.get<std::vector<std::string>>("model_input_names", {});
    description_.gives_types =
        inputs.empty() ? class_.gives_types : std::ranges::count(inputs, "token_type_ids") > 0;
  }

  fs::path folder_;
  JsonObject settings_;
  const TokenizerClass& class_;
  bool has_pipeline_;
  Description description_;
};

// The generic class takes tokenizer.json as it is, where the others would rebuild it in their own way.
Json settings_of(const Pipeline& pipeline, InputLimits limits) {
  const Description& description = pipeline.description();
  Json settings{{"tokenizer_class", pipeline.is_plain_bert() ? "BertTokenizer" : "PreTrainedTokenizerFast"},
                {"model_input_names", Json::array({"input_ids", "token_type_ids", "attention_mask"})}};
  if (!description.gives_types || !limits.takes_types) settings["model_input_names"].erase(1);
  if (limits.max_length > 0) settings["model_max_length"] = limits.max_length;
  if (description.truncates_left) settings["truncation_side"] = "left";
  if (description.splits_special) settings["split_special_tokens"] = true;
  if (pipeline.has_berts_stages()) {
    settings["do_lower_case"] = !pipeline.options().cased;
    settings["strip_accents"] = strip_accents_of(pipeline.options());
    settings["tokenize_chinese_chars"] = pipeline.options().split_chinese;
  }
  for (std::size_t role = 0; role < kRoleNames.size(); ++role) {
    if (!description.roles[role].empty()) settings[kRoleNames[role]] = description.roles[role];
  }
  // Even an empty list makes a reader pass over the older files, which an earlier model may have left.
  Json& listed = settings["added_tokens_decoder"] = Json::object();
  for (const AddedToken& token : description.added) listed[std::to_string(token.id)] = token.fields();
  return settings;
}

Tokenizer with_stage(const Pipeline& pipeline, const char* key, Json stage) {
  Description description = pipeline.description();
  description.tokens.assign(pipeline.model_tokens().begin(), pipeline.model_tokens().end());
  Json stages = description.stages.json();
  stages[key] = std::move(stage);
  description.stages = {std::move(stages), description.stages.source()};
  return Pipeline::tokenizer(std::move(description));
}

}  // namespace

Tokenizer read_tokenizer(const fs::path& folder) { return Pipeline::tokenizer(FolderReader(folder).read()); }

std::optional<Tokenizer> read_plain_tokenizer(const fs::path& folder) {
  TokenizerOptions options;
  const auto follow = [&](const JsonObject& source, const char* lower_case, const char* split_chinese) {
    options.cased = !source.get(lower_case, !options.cased);
    if (source.has("strip_accents")) options.strip_accents = source.get<bool>("strip_accents");
    options.split_chinese = source.get(split_chinese, options.split_chinese);
  };
  std::vector<std::string> tokens;
  if (is_present(folder / kPipelineFile)) {
    Description description = Description::read(folder / kPipelineFile);
    if (description.model().get<std::string>("type") != "WordPiece") return std::nullopt;
    if (description.stages.has("normalizer"))
      follow(description.stages.get<JsonObject>("normalizer"), "lowercase", "handle_chinese_chars");
    tokens = std::move(description.tokens);
  }
  follow(read_or_empty(folder / kSettingsFile), "do_lower_case", "tokenize_chinese_chars");
  const bool has_list = is_present(folder / kVocabularyFile);
  return Tokenizer(has_list ? Vocabulary::load(folder / kVocabularyFile) : Vocabulary(std::move(tokens)),
                   options);
}

void write_tokenizer(const Tokenizer& tokenizer, const fs::path& folder, InputLimits limits) {
  const Pipeline& pipeline = Pipeline::of(tokenizer);
  const std::span tokens = pipeline.model_tokens();
  // A list cannot leave an id out.
  if (pipeline.has_berts_stages() && pipeline.description().unused_ids == 0)
    Vocabulary({tokens.begin(), tokens.end()}).save(folder / kVocabularyFile);
  write_file(folder / kPipelineFile, pipeline.description().to_json(tokens));
  formats::write_json(folder / kSettingsFile, settings_of(pipeline, limits));
}

Tokenizer with_lower_case(const Tokenizer& tokenizer) {
  if (!tokenizer.options().cased) return tokenizer;
  const Pipeline& pipeline = Pipeline::of(tokenizer);
  const JsonObject& stages = pipeline.description().stages;
  Json normalizers = Json::array({{{"type", "Lowercase"}}});
  if (stages.has("normalizer")) normalizers.push_back(stages.json()["normalizer"]);
  return with_stage(pipeline, "normalizer", {{"type", "Sequence"}, {"normalizers", normalizers}});
}

Tokenizer with_prefix(const Tokenizer& tokenizer, std::string_view prompt) {
  const auto ids = tokenizer.with_special_tokens().encode(prompt.substr(0, prompt.find_last_not_of(' ') + 1));
  if (ids.empty()) return tokenizer;
  const Pipeline& pipeline = Pipeline::of(tokenizer);
  InputTemplate prefixed = pipeline.input_template();
  for (auto* items : {&prefixed.single, &prefixed.pair}) {
    for (const std::int32_t id : ids) {
      const auto text = std::ranges::find(*items, InputTemplate::kFirst, &InputTemplate::Item::id);
      items->insert(text, {id, text->type});
    }
  }
  return with_stage(pipeline, "post_processor", prefixed.to_json(tokenizer.vocabulary()));
}

bool has_prefix(const Tokenizer& tokenizer) {
  const auto& items = Pipeline::of(tokenizer).input_template().single;
  return std::ranges::find(items, InputTemplate::kFirst, &InputTemplate::Item::id) - items.begin() > 1;
}

}  // namespace levin::text
