#include "cli/corpus_flags.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <chrono>

#include "cli/reporting.hpp"
#include "cli/terminal.hpp"
#include "levin/models/folder.hpp"

namespace levin::cli {
namespace {

std::string summary(const CorpusProgress& progress) {
  std::string forms;
  for (const CorpusForm form : progress.forms)
    forms.append(forms.empty() ? "" : ", ").append(to_string(form));
  const bool is_reused = progress.total_bytes == 0;
  return fmt::format("{} {} (form: {})", is_reused ? "Kept the tokens of" : "Read",
                     counted(progress.total_files, "file"), forms);
}

// A line that is redrawn on a terminal, and a new one now and then elsewhere. A quick pass just ends.
class ProgressLine {
 public:
  void operator()(const CorpusProgress& progress) {
    const auto now = Clock::now();
    const char* const redraw = is_terminal_ && is_shown_ ? "\r\033[K" : "";
    if (progress.files == progress.total_files) {
      if (!progress.forms.empty()) print_err("{}{}\n", redraw, summary(progress));
      *this = {};
    } else if (!last_) {
      last_ = now;
    } else if (now - *last_ > std::chrono::milliseconds(is_terminal_ ? 200 : 10'000)) {
      print_err("{}Reading text: {} of {} MB{}", redraw, progress.bytes / 1'000'000,
                progress.total_bytes / 1'000'000, is_terminal_ ? "" : "\n");
      last_ = now;
      is_shown_ = true;
    }
  }

 private:
  using Clock = std::chrono::steady_clock;

  bool is_terminal_ = isatty(STDERR_FILENO) != 0;
  bool is_shown_ = false;
  std::optional<Clock::time_point> last_;
};

}  // namespace

std::string counted(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

void add_encoding_flag(Flags& flags, std::string& encoding) {
  flags
      .add("--encoding", encoding,
           "such as windows-1252, GBK or UTF-16LE; auto is UTF-8, or what a byte-order mark says")
      .placeholder("NAME");
}

void add_corpus_flags(Flags& flags, Corpus& corpus) {
  flags.section("Reading text");
  std::vector<std::pair<std::string, CorpusForm>> forms;
  for (int index = 0; index <= static_cast<int>(CorpusForm::table); ++index) {
    const auto form = static_cast<CorpusForm>(index);
    forms.emplace_back(to_string(form), form);
  }
  flags.add_choice("--form", corpus.form, forms, "how the files lay out their documents");
  flags
      .add("--text-field", corpus.text_field,
           "the field of JSON, or the column of Parquet or a workbook, that holds the text")
      .placeholder("NAME");
  add_encoding_flag(flags, corpus.encoding);
  flags.add("--skip-bad-lines", corpus.skip_bad_lines,
            "skip and count lines that are not UTF-8, not JSON or not a row");
  corpus.on_progress = ProgressLine();
  corpus.on_warning = warn;
}

void add_column_flags(Flags& flags, Corpus& corpus) {
  flags.add("--text-column", corpus.text_column, "the files are tables, and this column is the text")
      .shown_default("they are not")
      .placeholder("C");
  flags.add("--sheet", corpus.sheet, "the sheet of a workbook")
      .shown_default("the only one with a table")
      .placeholder("NAME");
  flags.add("--no-header", corpus.header, "their first row is data, and the columns go by number").negation();
}

CorpusFlags::CorpusFlags(Flags& flags) : flags_(flags) {
  flags.add("--input", corpus_.paths, "text: files, folders or globs")
      .required()
      .placeholder("PATH")
      .alias("--input_files");
}

const Corpus& CorpusFlags::parse() {
  add_corpus_flags(flags_, corpus_);
  add_column_flags(flags_, corpus_);
  flags_.add("--threads", corpus_.threads, "how many to use (default: all cores)")
      .at_least(1)
      .alias("--num_jobs");
  flags_.parse();
  corpus_.on_progress = [this, show = corpus_.on_progress](const CorpusProgress& progress) {
    progress_ = progress;
    show(progress);
  };
  return corpus_;
}

void CorpusFlags::print_json(JsonValue result) const {
  JsonValue forms = JsonValue::array();
  for (const CorpusForm form : progress_.forms) forms.push(to_string(form));
  result.add("files", progress_.total_files)
      .add("forms", forms)
      .add("skipped_lines", progress_.skipped_lines);
  cli::print_json(std::move(result));
}

TokenizerFlags::TokenizerFlags(Flags& flags) {
  flags.add("--vocab", vocabulary_, "a WordPiece vocabulary")
      .placeholder("FILE")
      .excludes("--model")
      .alias("--vocab_file");
  flags.add("--cased", cased_, "keep capitals and accents")
      .excludes("--model")
      .inverted_alias("--do_lower_case");
  flags
      .add("--model", model_,
           "or take both from a model's folder, a run's folder, or NAME[@REVISION] on the hub")
      .placeholder("M")
      .excludes("--vocab")
      .excludes("--cased");
}

Tokenizer TokenizerFlags::load() const {
  if (!model_.empty())
    return models::load_tokenizer(
        models::find_model(model_, download_with_progress(), models::ModelUse::tokenizer));
  if (vocabulary_.empty()) throw InputError("--vocab or --model is required");
  return Tokenizer::load(vocabulary_, cased_);
}

}  // namespace levin::cli
