#include <utility>

#include "core/checksum.hpp"
#include "core/fail.hpp"
#include "core/files.hpp"
#include "formats/line_reader.hpp"
#include "levin/tokenizer.hpp"
#include "text/vocabulary_limits.hpp"

namespace levin {

using text::kMaxTokenBytes;
using text::kMaxTokens;

struct Vocabulary::Data {
  std::vector<std::string> tokens;
  std::uint64_t fingerprint = 0;
};

Vocabulary::Vocabulary(std::vector<std::string> tokens) {
  if (tokens.size() > kMaxTokens) refuse("a vocabulary can have at most {} tokens", kMaxTokens);
  Checksum checksum;
  for (std::size_t id = 0; id < tokens.size(); ++id) {
    if (tokens[id].size() > kMaxTokenBytes)
      refuse("token {} of the vocabulary has over {} bytes", id, kMaxTokenBytes);
    checksum.add(tokens[id]);
    checksum.add("\n");
  }
  data_ = std::make_shared<const Data>(Data{std::move(tokens), checksum.value()});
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
  for (std::int32_t id = 0; id < size(); ++id) {
    if (token(id).find('\n') != std::string::npos) refuse("token {} of the vocabulary has a line break", id);
    lines.append(token(id)).append("\n");
  }
  if (file.has_parent_path()) make_folder(file.parent_path());
  write_file(file, lines);
}

std::int32_t Vocabulary::size() const { return static_cast<std::int32_t>(data_->tokens.size()); }

std::span<const std::string> Vocabulary::tokens() const { return data_->tokens; }

const std::string& Vocabulary::token(std::int32_t id) const {
  if (id < 0 || id >= size()) refuse("the id {} is outside the vocabulary of {} tokens", id, size());
  return data_->tokens[id];
}

std::uint64_t Vocabulary::fingerprint() const { return data_->fingerprint; }

}  // namespace levin
