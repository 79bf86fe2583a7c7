// Builds a pipeline from its description, and answers questions about it. pass.cpp takes text through it.

#include "text/pipeline/pipeline.hpp"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "core/checksum.hpp"
#include "core/fail.hpp"
#include "core/random.hpp"
#include "formats/utf8.hpp"
#include "text/pipeline/byte_level.hpp"
#include "text/pipeline/stages.hpp"
#include "text/pipeline/wordpiece.hpp"
#include "text/pipeline/workspace.hpp"

namespace levin::text {
namespace {

using formats::JsonObject;

// Makes an added token of each role, and gives each added token its id: that of the model's token with its
// text, or else the next from the count of the model's tokens on. Hugging Face counts so even where the ids
// have a gap, and an added token may then share the id of one of the model's.
Vocabulary place_added_tokens(Description& description) {
  std::vector<AddedToken>& added = description.added;
  for (const std::string& role : description.roles) {
    if (!role.empty() && std::ranges::count(added, role, &AddedToken::content) == 0) added.push_back({role});
  }
  std::erase_if(added, [](const AddedToken& token) { return token.content.empty(); });

  std::vector<std::string> tokens = std::move(description.tokens);
  std::map<std::string_view, std::int32_t> sought;
  for (const AddedToken& token : added) {
    if (token.id < 0 || token.id >= std::ssize(tokens) || tokens[token.id] != token.content)
      sought.emplace(token.content, -1);
  }
  for (std::int32_t id = 0; !sought.empty() && id < std::ssize(tokens); ++id) {
    if (const auto found = sought.find(tokens[id]); found != sought.end()) found->second = id;
  }
  std::size_t next_id = tokens.size() - description.unused_ids;
  for (AddedToken& token : added) {
    const auto found = sought.find(token.content);
    if (found == sought.end()) continue;
    if (found->second < 0) {
      found->second = static_cast<std::int32_t>(next_id);
      if (next_id++ == tokens.size()) tokens.push_back(token.content);
    }
    token.id = found->second;
  }
  std::ranges::stable_sort(added, {}, &AddedToken::id);
  return Vocabulary(std::move(tokens));
}

SpecialIds special_ids(const Description& description) {
  const auto id_of = [&](int role) {
    const auto found = std::ranges::find(description.added, description.roles[role], &AddedToken::content);
    return found == description.added.end() ? -1 : found->id;
  };
  return {id_of(0), id_of(1), id_of(2), id_of(3), id_of(4)};
}

InputTemplate read_template(Description& description, const SpecialIds& special,
                            std::int32_t vocabulary_size) {
  const bool has_ends = special.cls >= 0 && special.sep >= 0;
  if (!description.usual_template.empty() && has_ends &&
      InputTemplate::read(description.stages, vocabulary_size).overhead(false) == 0) {
    formats::Json stages = description.stages.json();
    formats::Json& usual = stages["post_processor"];
    usual["type"] = description.usual_template;
    usual["cls"] = formats::Json::array({description.roles[2], special.cls});
    usual["sep"] = formats::Json::array({description.roles[3], special.sep});
    if (usual["type"] == "RobertaProcessing")
      usual.update({{"trim_offsets", true}, {"add_prefix_space", false}});
    description.stages = {std::move(stages), description.stages.source()};
  }
  return InputTemplate::read(description.stages, vocabulary_size);
}

bool is_lone_stage(const JsonObject& file, const std::string& key, std::string_view type) {
  return file.has(key) && file.get<JsonObject>(key).get<std::string>("type") == type;
}

}  // namespace

Pipeline::Pipeline(Description description)
    : description_(std::move(description)),
      model_size_(description_.tokens.size()),
      vocabulary_(place_added_tokens(description_)),
      special_(special_ids(description_)),
      normalization_(read_normalizer(description_.stages)),
      pre_tokenization_(read_pre_tokenizer(description_.stages)),
      template_(read_template(description_, special_, vocabulary_.size())) {
  build_model();
  build_finders();
}

Pipeline::~Pipeline() = default;

Tokenizer Pipeline::tokenizer(Description description) {
  return Tokenizer(std::make_shared<const Pipeline>(std::move(description)));
}

void Pipeline::build_model() {
  const JsonObject& stages = description_.stages;
  const JsonObject model = description_.model();
  const auto type = model.get<std::string>("type");
  if (type != "Unigram" && !description_.scores.empty())
    refuse("{}: only Unigram has scores", model.source());
  if (type == "BPE") {
    model_ = bpe_model(description_, model_tokens());
  } else if (type == "Unigram") {
    model_ = unigram_model(description_, model_tokens());
  } else if (type == "WordPiece") {
    auto wordpiece = std::make_unique<WordPiece>(model, model_tokens());
    wordpiece_ = wordpiece.get();
    model_ = std::move(wordpiece);
    has_berts_stages_ = wordpiece_->has_berts_settings() &&
                        is_lone_stage(stages, "normalizer", "BertNormalizer") &&
                        stages.get<JsonObject>("normalizer").get("clean_text", true) &&
                        is_lone_stage(stages, "pre_tokenizer", "BertPreTokenizer");
  } else {
    refuse_setting(model, "tokenizer model", type);
  }
}

void Pipeline::build_finders() {
  std::vector<Rewriter> rewriters(normalization_.stages.size());
  for (const AddedToken& token : description_.added) {
    if (token.special && description_.splits_special) continue;
    const std::string_view spelling =
        token.normalized ? normalization_.apply({token.content}, rewriters).text : token.content;
    const auto finder = token.normalized ? &Finders::normalized : &Finders::raw;
    adds_only_brackets_ = adds_only_brackets_ && !token.normalized && spelling.starts_with('[');
    (in_queries_.*finder).add(spelling, token);
    if (!special_.contains(token.id)) (in_text_.*finder).add(spelling, token);
  }
}

bool Pipeline::cuts_as_plain_bert() const {
  return has_berts_stages_ && description_.unused_ids == 0 && model_size_ == vocabulary_.tokens().size() &&
         in_text_.raw.empty() && in_text_.normalized.empty() &&
         description_.model().get<std::string>("unk_token", "[UNK]") == "[UNK]" &&
         description_.roles == Description::of_bert({}, {}).roles;
}

bool Pipeline::is_plain_bert() const {
  const auto is_plain = [](const AddedToken& token) { return !token.normalized && !token.single_word; };
  const auto fits_a_line = [](const std::string& token) { return token.find('\n') == std::string::npos; };
  return cuts_as_plain_bert() && template_ == InputTemplate::of_bert(special_.cls, special_.sep) &&
         !description_.truncates_left && !description_.splits_special &&
         std::ranges::all_of(description_.added, is_plain) &&
         std::ranges::all_of(model_tokens(), fits_a_line);
}

std::uint64_t Pipeline::fingerprint() const {
  if (cuts_as_plain_bert()) {
    const unsigned flags = (options().cased ? 1U : 0U) | (options().strips_accents() ? 2U : 0U) |
                           (options().split_chinese ? 4U : 0U);
    return random::draw64(vocabulary_.fingerprint(), flags);
  }
  Checksum sum;
  for (const char* stage : {"normalizer", "pre_tokenizer", "model"})
    sum.add(formats::to_text(description_.stages.json().value(stage, formats::Json())));
  sum.add(std::as_bytes(std::span(description_.scores)));
  for (const auto& [left, right] : description_.merges) sum.add(fmt::format("{} {}\n", left, right));
  for (const AddedToken& token : description_.added) {
    const bool is_text = special_.contains(token.id) || (token.special && description_.splits_special);
    sum.add(is_text ? fmt::format("{}\n", token.id)
                    : fmt::format("{} {} {} {} {}\n", token.id, token.normalized, token.single_word,
                                  token.lstrip, token.rstrip));
  }
  return random::draw64(vocabulary_.fingerprint(), sum.value());
}

bool Pipeline::continues_word(std::int32_t id) const {
  const std::string& token = vocabulary_.token(id);
  const std::string& space = pre_tokenization_.space_mark;
  if (!space.empty())
    return !token.starts_with(space) &&
           !std::ranges::binary_search(description_.added, id, {}, &AddedToken::id);
  return wordpiece_ != nullptr && !wordpiece_->prefix().empty() && token.starts_with(wordpiece_->prefix());
}

std::string Pipeline::decode(std::span<const std::int32_t> ids) const {
  const std::string& space = pre_tokenization_.space_mark;
  std::string text;
  for (const std::int32_t id : ids) {
    const std::string& token = vocabulary_.token(id);
    if (!space.empty()) {
      text += pre_tokenization_.byte_level ? from_byte_alphabet(token) : token;
    } else if (!text.empty() && continues_word(id)) {
      text.append(token, wordpiece_->prefix().size());
    } else {
      text.append(text.empty() ? "" : " ").append(token);
    }
  }
  if (space.empty()) return text;
  if (pre_tokenization_.byte_level) return formats::with_valid_utf8(text);
  std::string spaced;
  for (std::size_t done = 0, at = 0; at != std::string::npos; done = at + space.size()) {
    at = text.find(space, done);
    spaced.append(text, done, at - done).append(at != std::string::npos && at > 0 ? " " : "");
  }
  return spaced;
}

}  // namespace levin::text
