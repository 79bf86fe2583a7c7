#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "levin/error.hpp"
#include "levin/tokenizer.hpp"

#pragma GCC visibility push(default)

namespace levin {

/// The files that `paths` name. Each is a file, a folder, a glob or a comma-separated list of those, and one
/// that exists is taken literally. A folder gives all files below it but hidden ones, sorted by name; of a
/// data set in Parquet, only its shards. Throws `InputError` for a path that names no file, and for a URL.
std::vector<std::filesystem::path> expand_paths(const std::vector<std::string>& paths);

/// The sentences of a paragraph. They hold all of it but the white space around them.
std::vector<std::string_view> split_sentences(std::string_view paragraph);

/// How a file lays out its documents. The end of a file always ends one.
enum class CorpusForm : std::uint8_t {
  automatic,      ///< Recognized for each file from how it starts.
  wikiextractor,  ///< Articles between `<doc ...>` and `</doc>`.
  wikitext,       ///< Articles that start at ` = Title = `.
  jsonl,          ///< A JSON object a line, each a document. WikiExtractor's `--json` form is one of these.
  book,           ///< Hard-wrapped. An empty line ends a paragraph, and two or more end a document.
  plain,          ///< A paragraph a line. An empty line ends a document.
  sentences,      ///< A sentence a line. An empty line ends a document.
  lines,          ///< A document a line. Never chosen automatically.
  table,          ///< A document a row. It is the form of a corpus that names its `text_column`.
};

/// The enumerator's name, but "auto" for `automatic`.
std::string_view to_string(CorpusForm form);
CorpusForm parse_corpus_form(std::string_view name);

/// What has been read of a corpus.
struct CorpusProgress {
  std::int64_t files = 0;
  std::int64_t total_files = 0;
  std::int64_t bytes = 0;  ///< As stored, so before decompression.
  std::int64_t total_bytes = 0;
  std::int64_t skipped_lines = 0;
  std::vector<CorpusForm> forms;  ///< Each form that was met, once.
};

/// Text on disk, and how to read it. Files may be compressed with gzip or zstd.
struct Corpus {
  std::vector<std::string> paths;  ///< As `expand_paths` takes them.
  CorpusForm form = CorpusForm::automatic;
  std::string text_field = "text";  ///< The member that holds the text in JSON Lines.
  std::string encoding =
      "auto";  ///< Any that iconv knows, or "auto" for UTF-8. A byte-order mark overrules it.
  bool skip_bad_lines = false;  ///< Skip and count lines that are not UTF-8, JSON or a row, as is due.
  int threads = 0;              ///< 0 takes all usable cores. No result depends on it.

  /// Called on the caller's thread, many times a second, and last with all read.
  std::function<void(const CorpusProgress&)> on_progress;

  /// A request to stop ends the work with `Interrupted`.
  std::stop_token stop;

  /// Makes the files tables, whose documents are this column, by name or number. A file that can only be a
  /// table, such as Parquet, is one without it, and `text_field` then names the column.
  std::string text_column;
  bool header = true;  ///< Whether those tables have one.

  /// Is told, on the caller's thread, of text that was left out or that the tokenizer cannot read.
  WarningSink on_warning;

  std::string sheet;  ///< Of a workbook, where more than one holds a table.
};

struct SplitResult {
  std::vector<std::filesystem::path> shards;
  std::int64_t documents = 0;
  std::int64_t sentences = 0;
};

/// Writes `.txt` shards into `folder`: one sentence a line, and an empty line between documents. With 0
/// `shards` they hold about 64 MiB each, in the corpus's order; otherwise documents are dealt out in turn.
/// Shards of an earlier split are replaced, once all is read.
SplitResult split_corpus(const Corpus& corpus, const std::filesystem::path& folder, int shards = 0);

struct TokenizeOptions {
  bool as_tokens = false;         ///< Write the tokens themselves, not their ids.
  int threads = 0;                ///< 0 takes all usable cores.
  std::string encoding = "auto";  ///< As in `Corpus`.
  WarningSink on_warning;
  bool with_offsets = false;  ///< Follow each with ":start:end", its place in the line in code points.
};

/// Turns each line of `input`, a file or "-" for standard input, into a line of ids with spaces between them,
/// as `Tokenizer::with_special_tokens` has them. `write` gets whole lines, in order, as soon as they are
/// done.
void tokenize_lines(const Tokenizer& tokenizer, const std::filesystem::path& input,
                    const std::function<void(std::string_view)>& write, const TokenizeOptions& options = {});

struct VocabularyOptions {
  std::int32_t size = 30522;  ///< Fewer tokens come back if the corpus has no more.
  TokenizerOptions tokenizer;

  /// The first tokens, in this order. Those of the five special tokens that are not among them follow.
  std::vector<std::string> reserved_tokens;

  /// `size` is only the most: a corpus of n words gets 4 x sqrt(n) tokens beside its letters, so that a model
  /// sees each of them often enough to learn it.
  bool suits_corpus = false;
};

/// Trains a WordPiece vocabulary. The same words give the same result, in any order and on any threads.
Vocabulary train_vocabulary(const Corpus& corpus, const VocabularyOptions& options = {});

}  // namespace levin

#pragma GCC visibility pop
