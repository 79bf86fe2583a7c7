#include "levin/tokenizer.hpp"

#include <algorithm>
#include <utility>

#include "core/checksum.hpp"
#include "core/fail.hpp"
#include "core/files.hpp"
#include "core/random.hpp"
#include "formats/line_reader.hpp"
#include "text/characters.hpp"
#include "text/word_table.hpp"
#include "text/words.hpp"

namespace levin {
namespace {

constexpr std::size_t kMaxTokens = std::size_t{1} << 24;
constexpr std::size_t kMaxTokenBytes = 4096;

void set(text::WordTable& table, std::string_view key, std::int64_t value) {
  const std::string padded = text::WordTable::padded(key);
  table[std::string_view(padded).substr(0, key.size())] = value;
}

std::int32_t require(const Vocabulary& vocabulary, std::string_view token) {
  if (const auto id = vocabulary.find(token)) return *id;
  refuse("the vocabulary has no {} token; BERT needs [PAD], [UNK], [CLS], [SEP] and [MASK], each on a line",
         token);
}

// Reserved tokens such as [CLS] and <S> do not count.
bool has_capital(std::string_view token) {
  if (token.starts_with('[') || token.starts_with('<')) return false;
  while (!token.empty()) {
    const char32_t character = formats::take_character(token);
    // Mathematical capitals have no lower case, so an uncased vocabulary may hold them.
    if (character < 0x2000 && text::is_upper(character)) return true;
  }
  return false;
}

}  // namespace

struct Vocabulary::Data {
  std::vector<std::string> tokens;
  text::WordTable ids;
  text::WordTable continuation_ids;  // by what follows the "##"
  std::uint64_t fingerprint = 0;

  /// Cuts `word` into its longest pieces, from the left. If that fails, adds nothing and returns false.
  bool append_pieces(std::string_view word, std::vector<std::int32_t>& pieces) const {
    const std::size_t size_before = pieces.size();
    for (const text::WordTable* table = &ids; !word.empty(); table = &continuation_ids) {
      std::size_t length = std::min(word.size(), table->longest_key());
      const std::int64_t* id = nullptr;
      for (; length > 0; --length) {
        id = table->find({word.data(), length});
        if (id != nullptr) break;
      }
      if (id == nullptr) {
        pieces.resize(size_before);
        return false;
      }
      pieces.push_back(static_cast<std::int32_t>(*id));
      word.remove_prefix(length);
    }
    return true;
  }
};

Vocabulary::Vocabulary(std::vector<std::string> tokens) {
  if (tokens.size() > kMaxTokens) refuse("a vocabulary can have at most {} tokens", kMaxTokens);
  auto data = std::make_shared<Data>();
  Checksum checksum;
  for (std::int64_t id = 0; const std::string_view token : tokens) {
    if (token.find('\n') != std::string_view::npos) refuse("token {} of the vocabulary has a line break", id);
    if (token.size() > kMaxTokenBytes)
      refuse("token {} of the vocabulary has over {} bytes", id, kMaxTokenBytes);
    if (!token.empty()) set(data->ids, token, id);
    if (token.size() > 2 && token.starts_with("##")) set(data->continuation_ids, token.substr(2), id);
    checksum.add(token);
    checksum.add("\n");
    ++id;
  }
  data->tokens = std::move(tokens);
  data->fingerprint = checksum.value();
  data_ = std::move(data);
}

Vocabulary Vocabulary::load(const std::filesystem::path& file) {
  formats::LineReader reader(
      file, {.advice = "a vocabulary is UTF-8 text with one token a line", .max_line_bytes = kMaxTokenBytes});
  std::vector<std::string> tokens;
  while (auto line = reader.next()) {
    if (tokens.size() == kMaxTokens) refuse("{} has over {} tokens", file.string(), kMaxTokens);
    tokens.emplace_back(line->substr(0, line->find_last_not_of(" \t") + 1));
  }
  // An empty line elsewhere keeps its id, as it does for Hugging Face.
  while (!tokens.empty() && tokens.back().empty()) tokens.pop_back();
  if (tokens.empty()) refuse("the vocabulary {} is empty", file.string());
  return Vocabulary(std::move(tokens));
}

void Vocabulary::save(const std::filesystem::path& file) const {
  std::string lines;
  for (const std::string& token : tokens()) lines.append(token).append("\n");
  if (file.has_parent_path()) make_folder(file.parent_path());
  write_file(file, lines);
}

std::int32_t Vocabulary::size() const { return static_cast<std::int32_t>(data_->tokens.size()); }

std::span<const std::string> Vocabulary::tokens() const { return data_->tokens; }

const std::string& Vocabulary::token(std::int32_t id) const {
  if (id < 0 || id >= size()) refuse("the id {} is outside the vocabulary of {} tokens", id, size());
  return data_->tokens[id];
}

std::optional<std::int32_t> Vocabulary::find(std::string_view token) const {
  if (token.empty()) return std::nullopt;
  const std::string padded = text::WordTable::padded(token);
  const std::int64_t* id = data_->ids.find({padded.data(), token.size()});
  return id != nullptr ? std::optional(static_cast<std::int32_t>(*id)) : std::nullopt;
}

std::uint64_t Vocabulary::fingerprint() const { return data_->fingerprint; }

Tokenizer::Tokenizer(Vocabulary vocabulary, TokenizerOptions options)
    : vocabulary_(std::move(vocabulary)), options_(options), special_{} {
  special_.mask = require(vocabulary_, "[MASK]");
  special_.pad = require(vocabulary_, "[PAD]");
  special_.unknown = require(vocabulary_, "[UNK]");
  special_.cls = require(vocabulary_, "[CLS]");
  special_.sep = require(vocabulary_, "[SEP]");
}

Tokenizer Tokenizer::load(const std::filesystem::path& vocabulary_file, bool cased) {
  const Vocabulary vocabulary = Vocabulary::load(vocabulary_file);
  const auto capitals = cased ? 0 : std::ranges::count_if(vocabulary.tokens(), has_capital);
  if (capitals * 50 > vocabulary.size()) {
    refuse(
        "{} is a cased vocabulary: {} of its {} tokens have capitals, which lower-cased text never matches; "
        "pass --cased",
        vocabulary_file.string(), capitals, vocabulary.size());
  }
  try {
    return Tokenizer(vocabulary, {.cased = cased});
  } catch (const InputError& error) {
    refuse("{}: {}", vocabulary_file.string(), error.what());
  }
}

void Tokenizer::append(std::string_view text, std::vector<std::int32_t>& ids) const {
  const Vocabulary::Data& data = *vocabulary_.data_;
  text::for_each_word_span(text, options_, [&](std::span<const std::string_view> words) {
    // Nine words in ten are whole tokens, and the time goes into waiting for their entries.
    std::array<std::int32_t, text::kWordsAtOnce> whole{};
    for (std::size_t i = 0; i < words.size(); ++i)
      whole[i] = static_cast<std::int32_t>(data.ids.glance(words[i]));
    for (std::size_t i = 0; i < words.size(); ++i) {
      if (whole[i] >= 0) {
        ids.push_back(whole[i]);
      } else if (text::is_too_long(words[i]) || !data.append_pieces(words[i], ids)) {
        ids.push_back(special_.unknown);
      }
    }
  });
}

std::vector<std::int32_t> Tokenizer::encode(std::string_view text) const {
  std::vector<std::int32_t> ids;
  ids.reserve(text.size() / 4);
  append(text, ids);
  return ids;
}

std::vector<std::int32_t> Tokenizer::encode_query(std::string_view text) const {
  std::vector<std::int32_t> ids;
  ids.reserve(text.size() / 4);
  std::size_t done = 0;
  for (std::size_t at = text.find('['); at != std::string_view::npos; at = text.find('[', at + 1)) {
    for (const std::int32_t id :
         {special_.mask, special_.sep, special_.cls, special_.unknown, special_.pad}) {
      const std::string& token = vocabulary_.token(id);
      if (!text.substr(at).starts_with(token)) continue;
      append(text.substr(done, at - done), ids);
      ids.push_back(id);
      done = at + token.size();
    }
  }
  append(text.substr(done), ids);
  return ids;
}

std::string Tokenizer::decode(std::span<const std::int32_t> ids) const {
  std::string text;
  for (const std::int32_t id : ids) {
    const bool joins = !text.empty() && continues_word(id);
    if (!text.empty() && !joins) text += ' ';
    text.append(vocabulary_.token(id), joins ? 2 : 0);
  }
  return text;
}

std::uint64_t Tokenizer::fingerprint() const {
  const unsigned flags =
      (options_.cased ? 1U : 0U) | (options_.strips_accents() ? 2U : 0U) | (options_.split_chinese ? 4U : 0U);
  return random::draw64(vocabulary_.fingerprint(), flags);
}

}  // namespace levin
