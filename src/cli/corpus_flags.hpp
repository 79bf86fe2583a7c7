#pragma once

#include "cli/flags.hpp"
#include "levin/corpus.hpp"
#include "levin/json.hpp"

/// The flags and results that the commands which read a corpus share.
namespace levin::cli {

void add_encoding_flag(Flags& flags, std::string& encoding);

/// Such as "1 file" or "2 files".
std::string counted(std::int64_t count, std::string_view noun);

/// Declares how text is read, in a section of its own, and has `corpus` show its progress on standard error.
void add_corpus_flags(Flags& flags, Corpus& corpus);

/// Declares `--text-column`, `--sheet` and `--no-header` for a corpus.
void add_column_flags(Flags& flags, Corpus& corpus);

/// All the flags of a command whose whole job is a pass over a corpus, but those of its output.
class CorpusFlags {
 public:
  /// Declares `--input`.
  explicit CorpusFlags(Flags& flags);
  CorpusFlags(const CorpusFlags&) = delete;
  CorpusFlags& operator=(const CorpusFlags&) = delete;

  /// Declares the rest, which the help lists last, and parses.
  const Corpus& parse();

  /// Prints `result` with the files, forms and skipped lines of the pass added.
  void print_json(JsonValue result) const;

 private:
  Flags& flags_;
  Corpus corpus_;
  CorpusProgress progress_;
};

/// Declares `--vocab` and `--cased`, and `--model` to take the place of both.
class TokenizerFlags {
 public:
  explicit TokenizerFlags(Flags& flags);
  TokenizerFlags(const TokenizerFlags&) = delete;
  TokenizerFlags& operator=(const TokenizerFlags&) = delete;

  /// After parsing.
  Tokenizer load() const;

 private:
  std::filesystem::path vocabulary_;
  std::string model_;
  bool cased_ = false;
};

}  // namespace levin::cli
