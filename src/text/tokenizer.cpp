#include "levin/tokenizer.hpp"

#include <algorithm>
#include <utility>

#include "core/fail.hpp"
#include "text/characters.hpp"
#include "text/pipeline/pipeline.hpp"

namespace levin {
namespace {

text::RoleTokens role_tokens(const Tokenizer& tokenizer) {
  return tokenizer.reads_special_tokens() ? text::RoleTokens::are_tokens : text::RoleTokens::are_text;
}

text::Description bert_description(const Vocabulary& vocabulary, const TokenizerOptions& options) {
  text::Description description =
      text::Description::of_bert({vocabulary.tokens().begin(), vocabulary.tokens().end()}, options);
  for (const char* token : {"[MASK]", "[PAD]", "[UNK]", "[CLS]", "[SEP]"}) {
    if (std::ranges::find(description.tokens, token) != description.tokens.end()) continue;
    refuse("the vocabulary has no {} token; BERT needs [PAD], [UNK], [CLS], [SEP] and [MASK], each on a line",
           token);
  }
  return description;
}

}  // namespace

Tokenizer::Tokenizer(std::shared_ptr<const text::Pipeline> pipeline) : pipeline_(std::move(pipeline)) {}

// NOLINTNEXTLINE(performance-unnecessary-value-param): the released signature
Tokenizer::Tokenizer(Vocabulary vocabulary, TokenizerOptions options)
    : Tokenizer(std::make_shared<const text::Pipeline>(bert_description(vocabulary, options))) {}

Tokenizer Tokenizer::load(const std::filesystem::path& vocabulary_file, bool cased) {
  const Vocabulary vocabulary = Vocabulary::load(vocabulary_file);
  if (!cased && text::is_cased(vocabulary.tokens())) {
    refuse(
        "{} is a cased vocabulary: {} of its {} tokens have capitals, which lower-cased text never matches; "
        "use `cased = true`",
        vocabulary_file.string(), std::ranges::count_if(vocabulary.tokens(), text::has_capital),
        vocabulary.size());
  }
  try {
    return Tokenizer(vocabulary, {.cased = cased});
  } catch (const InputError& error) {
    refuse("{}: {}", vocabulary_file.string(), error.what());
  }
}

void Tokenizer::append(std::string_view text, std::vector<std::int32_t>& ids) const {
  pipeline_->append(text, role_tokens(*this), ids);
}

std::vector<std::int32_t> Tokenizer::encode(std::string_view text) const {
  std::vector<std::int32_t> ids;
  ids.reserve(text.size() / 4);
  append(text, ids);
  return ids;
}

Tokenizer Tokenizer::with_special_tokens(bool reads_them) const {
  Tokenizer copy = *this;
  copy.reads_special_tokens_ = reads_them;
  return copy;
}

std::vector<Token> Tokenizer::encode_with_offsets(std::string_view text) const {
  return pipeline_->locate(text, role_tokens(*this));
}

ModelInput Tokenizer::model_input(std::span<const std::int32_t> first,
                                  std::optional<std::span<const std::int32_t>> second, int max_length,
                                  std::optional<TruncationSide> side) const {
  const int overhead = pipeline_->input_template().overhead(second.has_value());
  if (max_length < overhead)
    refuse("{} tokens leave no room beside the {} special ones", max_length, overhead);
  const auto room = static_cast<std::size_t>(max_length - overhead);
  std::span<const std::int32_t> other = second.value_or(first.first(0));
  const bool truncated = first.size() + other.size() > room;

  const bool cuts_left = side ? side == TruncationSide::left : pipeline_->description().truncates_left;
  const auto keep = [&](std::span<const std::int32_t>& ids, std::size_t most) {
    if (ids.size() > most) ids = cuts_left ? ids.last(most) : ids.first(most);
  };
  auto& shorter = first.size() > other.size() ? other : first;
  auto& longer = first.size() > other.size() ? first : other;
  keep(shorter, room / 2);
  keep(longer, room - shorter.size());

  ModelInput input = pipeline_->input_template().fill(first, second ? std::optional(other) : std::nullopt);
  input.truncated = truncated;
  if (!pipeline_->description().gives_types) std::ranges::fill(input.types, 0);
  return input;
}

std::string Tokenizer::decode(std::span<const std::int32_t> ids) const { return pipeline_->decode(ids); }

bool Tokenizer::continues_word(std::int32_t id) const { return pipeline_->continues_word(id); }

const Vocabulary& Tokenizer::vocabulary() const { return pipeline_->vocabulary(); }

const TokenizerOptions& Tokenizer::options() const { return pipeline_->options(); }

const SpecialIds& Tokenizer::special() const { return pipeline_->special(); }

std::uint64_t Tokenizer::fingerprint() const { return pipeline_->fingerprint(); }

}  // namespace levin
