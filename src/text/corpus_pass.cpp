#include "text/corpus_pass.hpp"

#include <algorithm>
#include <system_error>
#include <utility>
#include <variant>

#include "core/fail.hpp"
#include "core/machine.hpp"
#include "text/store_format.hpp"

namespace levin::text {
namespace {

namespace fs = std::filesystem;

constexpr int kMostWarnings = 10;  // Each of a million files may have the same to say.

std::string name_of(const Corpus& corpus) {
  return corpus.paths.front() + (corpus.paths.size() > 1 ? " and the other inputs" : "");
}

void expect_one_form(const Corpus& corpus) {
  const bool is_table = !corpus.text_column.empty();
  if (is_table && corpus.form != CorpusForm::automatic && corpus.form != CorpusForm::table)
    refuse("`text_column` reads tables, and `form = {}` does not; give one of them", to_string(corpus.form));
  if (is_table && corpus.text_field != Corpus().text_field)
    refuse("give `text_column` or `text_field`, not both");
  if (!is_table && (corpus.form == CorpusForm::table || !corpus.header))
    refuse("name the column of the table's texts with `text_column`");
}

}  // namespace

bool is_within(const fs::path& path, const fs::path& folder) {
  const auto resolved = [](const fs::path& any) {
    std::error_code ignored;
    return (fs::weakly_canonical(fs::absolute(any, ignored), ignored) / "").string();
  };
  const std::string prefix = resolved(folder);
  return !prefix.empty() && resolved(path).starts_with(prefix);
}

std::vector<fs::path> text_files(const Corpus& corpus, const fs::path& output,
                                 bool (*is_output)(const fs::path&)) {
  std::vector<fs::path> files = expand_paths(corpus.paths);
  if (is_output != nullptr) {
    std::erase_if(files, [&](const fs::path& file) { return is_output(file) && is_within(file, output); });
  }
  if (files.empty())
    refuse("the input is what an earlier call wrote to {}; choose another `output`", output.string());
  if (const auto manifest = std::ranges::find_if(files, is_manifest); manifest != files.end()) {
    refuse("{} is a token store, but text is needed here", manifest->parent_path().string());
  }
  return files;
}

void expect_cache_outside(const Corpus& corpus, const fs::path& cache) {
  for (const std::string& path : corpus.paths) {
    if (!path.empty() && !cache.empty() && is_within(cache, path))
      refuse("{} lies in the input folder {}; choose an output or cache folder outside it", cache.string(),
             path);
  }
}

bool needs_marks(Corpus corpus) {
  corpus.on_progress = {};
  corpus.on_warning = {};
  CorpusPass pass(corpus, text_files(corpus));
  Coverage coverage(TokenizerOptions{});
  pass.sample_into(coverage);
  pass.run<std::monostate>([](const Chunk& /*chunk*/, int /*thread*/, std::monostate) {},
                           [](std::monostate) {});
  return coverage.loses_marks();
}

int thread_count(int setting) {
  if (setting < 0 || setting > kMaxThreads) {
    refuse("the number of threads must be from 0 to {}, not {}", kMaxThreads, setting);
  }
  return setting > 0 ? setting : usable_cores();
}

void check_stop(const Corpus& corpus) {
  if (corpus.stop.stop_requested()) throw Interrupted();
}

void refuse_empty(const Corpus& corpus) {
  refuse("the input is empty: there is no text in {}", name_of(corpus));
}

void warn(const Corpus& corpus, const std::vector<std::string>& warnings) {
  if (corpus.on_warning) std::ranges::for_each(warnings, corpus.on_warning);
}

void warn_of_skipped_lines(const Corpus& corpus, std::int64_t count) {
  // A table's reader has told of its own, and where they are.
  if (count > 0 && corpus.text_column.empty())
    warn(corpus, {fmt::format("{}: bad lines skipped: {}", name_of(corpus), count)});
}

CorpusPass::CorpusPass(const Corpus& corpus, std::vector<fs::path> files)
    : corpus_(corpus),
      files_(std::move(files)),
      pool_(thread_count(corpus.threads)),
      batch_size_(std::int64_t{4} * pool_.size()) {
  expect_one_form(corpus);
  progress_.total_files = std::ssize(files_);
  for (const fs::path& file : files_) {
    std::error_code error;
    const auto size = static_cast<std::int64_t>(fs::file_size(file, error));
    progress_.total_bytes += error ? 0 : size;
  }
}

void CorpusPass::run_rounds(const std::function<void(const Chunk&, int, std::size_t)>& work,
                            const std::function<void(std::size_t)>& collect, std::int64_t skipped) {
  Batch current{.chunks = std::vector<Chunk>(batch_size_)};
  Batch next = current;
  read(current);
  const auto slot_of = [&](std::int64_t chunk) {
    return static_cast<std::size_t>(chunk % (2 * batch_size_));
  };
  for (std::int64_t collected = skipped; current.size > 0 || current.error || collected < current.first;) {
    check_stop(corpus_);
    pool_.for_each(current.size + 2, [&](std::int64_t task, int thread) {
      if (task == 0) {
        for (; collected < current.first; ++collected) collect(slot_of(collected));
      } else if (task == 1) {
        if (!current.error) read(next);
      } else {
        Chunk& chunk = current.chunks[task - 2];
        if (chunk.form == CorpusForm::jsonl) chunk.unpack_json(corpus_);
        const std::int64_t index = current.first + task - 2;
        if (coverage_ != nullptr) sample(chunk);
        if (index >= skipped) work(chunk, thread, slot_of(index));
      }
    });
    if (current.error) std::rethrow_exception(current.error);
    if (current.size > 0) report(current);
    std::swap(current, next);
  }
  finish();
}

// Evenly spaced paragraphs, which stand for the whole chunk.
void CorpusPass::sample(const Chunk& chunk) {
  constexpr std::size_t kSampleBytes = 2048;
  const std::size_t stride = chunk.text.size() / kSampleBytes + 1;
  Coverage part = coverage_->fresh();
  std::size_t index = 0;
  std::size_t bytes = 0;
  chunk.for_each_paragraph([&](std::string_view text, const auto&) {
    if (index++ % stride != 0) return;
    text = text.substr(0, kSampleBytes);
    part.add(text);
    bytes += text.size();
  });
  const std::scoped_lock lock(coverage_mutex_);
  if (bytes > 0) coverage_->add(part, static_cast<std::int64_t>(chunk.text.size() / bytes));
}

void CorpusPass::finish() const {
  if (2 * progress_.skipped_lines > lines_) {
    refuse(
        "{} of the {} lines of {} are bad, which is too many to skip; leave out `skip_bad_lines` to see why",
        progress_.skipped_lines, lines_, name_of(corpus_));
  }
  warn_of_skipped_lines(corpus_, progress_.skipped_lines);
}

void CorpusPass::read(Batch& batch) {
  batch.first = chunks_read_;
  try {
    for (batch.size = 0; batch.size < batch_size_ && closed_files_ < std::ssize(files_); ++batch.size) {
      read(batch.chunks[batch.size]);
    }
  } catch (const Error&) {
    batch.error = std::current_exception();
  }
  chunks_read_ += batch.size;
  batch.files_read = closed_files_;
  batch.bytes_read = bytes_of_closed_files_ + (file_ ? file_->stored_bytes_read() : 0);
}

void CorpusPass::read(Chunk& chunk) {
  if (!file_) file_.emplace(files_[closed_files_], corpus_);
  if (file_->read(chunk)) return;
  bytes_of_closed_files_ += file_->stored_bytes_read();
  ++closed_files_;
  file_.reset();
}

void CorpusPass::report(const Batch& batch) {
  progress_.files = batch.files_read;
  progress_.bytes = batch.bytes_read;
  progress_.total_bytes = std::max(progress_.total_bytes, progress_.bytes);  // a pipe has no size
  for (std::int64_t index = 0; index < batch.size; ++index) {
    const Chunk& chunk = batch.chunks[index];
    lines_ += chunk.lines;
    progress_.skipped_lines += chunk.skipped_lines;
    if (!chunk.warnings.empty() && warnings_++ < kMostWarnings) warn(corpus_, chunk.warnings);
    if (!chunk.paragraphs.empty() && std::ranges::count(progress_.forms, chunk.form) == 0) {
      progress_.forms.push_back(chunk.form);
    }
  }
  if (corpus_.on_progress) corpus_.on_progress(progress_);
}

}  // namespace levin::text
