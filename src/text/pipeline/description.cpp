#include "text/pipeline/description.hpp"

#include <nlohmann/json.hpp>

#include "core/fail.hpp"
#include "core/mapped_file.hpp"
#include "text/vocabulary_limits.hpp"

namespace levin::text {
namespace {

using formats::Json;
using formats::JsonObject;

// Receives the parser's events. The model's vocabulary and merges go straight into their lists, which takes a
// third of the time that a tree of their 250,000 entries would. All else becomes a tree.
class Reader {
 public:
  explicit Reader(const std::string& source) : source_(source) {}

  bool null() { return scalar(nullptr); }
  bool boolean(bool value) { return scalar(value); }
  bool binary(Json::binary_t& /*bytes*/) { return scalar(nullptr); }
  bool number_integer(std::int64_t value) {
    return is_in_entry() ? score(static_cast<double>(value)) : scalar(value);
  }
  bool number_float(double value, const std::string& /*text*/) {
    return is_in_entry() ? score(value) : scalar(value);
  }

  bool number_unsigned(std::uint64_t value) {
    if (list_ != List::ids || list_depth_ != 1)
      return is_in_entry() ? score(static_cast<double>(value)) : scalar(value);
    if (value >= kMaxTokens) refuse("{}: the id {} is past the limit of {}", source_, value, kMaxTokens);
    if (value >= tokens.size()) tokens.resize(value + 1);
    if (!tokens[value].empty()) refuse("{}: two tokens have the id {}", source_, value);
    tokens[value] = key_;
    ++ids_given;
    return true;
  }

  bool string(std::string& text) {
    if (is_in_entry() && tokens.size() == scores.size()) {
      tokens.push_back(text);
    } else if (list_ == List::merges && list_depth_ == 2) {
      halves_.push_back(text);
    } else if (const std::size_t space = text.find(' ');
               list_ == List::merges && space != std::string::npos) {
      merges.emplace_back(text.substr(0, space), text.substr(space + 1));
    } else {
      scalar(text);
    }
    return true;
  }

  bool key(std::string& text) {
    key_ = text;
    return true;
  }

  bool start_object(std::size_t /*size*/) { return open(true); }
  bool start_array(std::size_t /*size*/) { return open(false); }
  bool end_object() { return close(); }
  bool end_array() { return close(); }
  static bool parse_error(std::size_t /*at*/, const std::string& /*token*/, const std::exception& /*error*/) {
    return false;
  }

  Json tree;
  std::vector<std::string> tokens;
  std::vector<double> scores;
  std::vector<std::pair<std::string, std::string>> merges;
  bool has_merges = false;
  std::size_t ids_given = 0;

 private:
  enum class List : std::uint8_t { none, ids, scored, merges };

  bool is_in_entry() const { return list_ == List::scored && list_depth_ == 2; }

  void expect(bool holds) const {
    if (!holds)
      refuse("{}: the model's {} malformed", source_, list_ == List::merges ? "merges are" : "vocab is");
  }

  bool score(double value) {
    scores.push_back(value);
    return true;
  }

  bool scalar(Json value) {
    expect(list_ == List::none);
    place() = std::move(value);
    return true;
  }

  Json& place() {
    if (open_.empty()) return tree;
    return open_.back()->is_array() ? open_.back()->emplace_back() : (*open_.back())[key_];
  }

  bool open(bool is_object) {
    if (list_ != List::none) {
      expect(list_ != List::ids && !is_object && ++list_depth_ == 2);
    } else if (in_model_ && open_.size() == 2 && (key_ == "vocab" || key_ == "merges")) {
      list_ = key_ == "merges" ? List::merges : (is_object ? List::ids : List::scored);
      expect(list_ == List::merges ? !is_object : tokens.empty());
      has_merges = has_merges || list_ == List::merges;
      list_depth_ = 1;
    } else {
      if (open_.size() == 1) in_model_ = key_ == "model" && is_object;
      open_.push_back(&(place() = is_object ? Json::object() : Json::array()));
    }
    return std::ssize(open_) <= formats::kMaxJsonDepth;
  }

  bool close() {
    if (list_ == List::none) {
      open_.pop_back();
    } else if (--list_depth_ == 0) {
      list_ = List::none;
    } else if (list_ == List::merges) {
      expect(halves_.size() == 2);
      merges.emplace_back(std::move(halves_[0]), std::move(halves_[1]));
      halves_.clear();
    } else {
      expect(tokens.size() == scores.size());
    }
    return true;
  }

  const std::string& source_;
  std::vector<Json*> open_;
  std::string key_;
  bool in_model_ = false;
  List list_ = List::none;
  int list_depth_ = 0;
  std::vector<std::string> halves_;
};

}  // namespace

AddedToken AddedToken::read(const JsonObject& fields) {
  const bool special = fields.get("special", false);
  return {.content = fields.get<std::string>("content"),
          .special = special,
          .normalized = fields.get("normalized", !special),
          .single_word = fields.get("single_word", false),
          .lstrip = fields.get("lstrip", false),
          .rstrip = fields.get("rstrip", false),
          .id = fields.get("id", -1)};
}

Json AddedToken::fields() const {
  return {{"content", content},         {"special", special}, {"normalized", normalized},
          {"single_word", single_word}, {"lstrip", lstrip},   {"rstrip", rstrip}};
}

Description Description::read(const std::filesystem::path& file) {
  const std::string source = file.string();
  const MappedFile mapping(file);
  Reader reader(source);
  if (mapping.text().size() > formats::kMaxJsonBytes || !Json::sax_parse(mapping.text(), &reader))
    formats::parse_json(mapping.text(), source);  // It says what is wrong.
  mapping.expect_whole();

  const JsonObject whole(reader.tree, source);
  const char* implied = reader.has_merges ? "BPE" : (reader.scores.empty() ? "WordPiece" : "Unigram");
  reader.tree["model"]["type"] = whole.get<JsonObject>("model").get<std::string>("type", implied);
  for (const char* key : {"added_tokens", "truncation", "padding"}) reader.tree[key] = nullptr;

  Description description{.stages = {std::move(reader.tree), source},
                          .tokens = std::move(reader.tokens),
                          .scores = std::move(reader.scores),
                          .merges = std::move(reader.merges)};
  if (description.scores.empty() && reader.ids_given < description.tokens.size())
    description.unused_ids = description.tokens.size() - reader.ids_given;
  for (const JsonObject& added : whole.get<std::vector<JsonObject>>("added_tokens", {}))
    description.added.push_back(AddedToken::read(added));
  description.truncates_left =
      whole.has("truncation") &&
      whole.get<JsonObject>("truncation").get<std::string>("direction", "") == "Left";
  return description;
}

Description Description::of_bert(std::vector<std::string> tokens, const TokenizerOptions& options) {
  Json stages = Json::parse(R"({
    "version": "1.0", "truncation": null, "padding": null,
    "normalizer": {"type": "BertNormalizer", "clean_text": true},
    "pre_tokenizer": {"type": "BertPreTokenizer"},
    "post_processor": null,
    "decoder": {"type": "WordPiece", "prefix": "##", "cleanup": true},
    "model": {"type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##",
              "max_input_chars_per_word": 100}})");
  stages["normalizer"]["lowercase"] = !options.cased;
  stages["normalizer"]["strip_accents"] =
      options.strip_accents ? Json(*options.strip_accents) : Json(nullptr);
  stages["normalizer"]["handle_chinese_chars"] = options.split_chinese;
  return {.stages = {std::move(stages), "the tokenizer"},
          .tokens = std::move(tokens),
          .roles = {"[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"},
          .usual_template = "BertProcessing"};
}

std::string Description::to_json(std::span<const std::string> model_tokens) const {
  Json file = stages.json();
  file["added_tokens"] = Json::array();
  for (const AddedToken& token : added) file["added_tokens"].emplace_back(token.fields())["id"] = token.id;
  Json& vocabulary = file["model"]["vocab"];
  for (std::size_t id = 0; id < model_tokens.size(); ++id) {
    if (unused_ids > 0 && model_tokens[id].empty()) continue;
    if (scores.empty()) {
      vocabulary[model_tokens[id]] = id;
    } else {
      vocabulary.push_back(Json::array({model_tokens[id], scores[id]}));
    }
  }
  if (file["model"]["type"] == "BPE") file["model"]["merges"] = Json::array();
  for (const auto& [left, right] : merges) file["model"]["merges"].push_back(Json::array({left, right}));
  return formats::to_text(file) + '\n';
}

}  // namespace levin::text
