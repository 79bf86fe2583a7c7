#pragma once

#include <cstdint>
#include <exception>
#include <filesystem>
#include <functional>
#include <mutex>
#include <optional>
#include <vector>

#include "core/thread_pool.hpp"
#include "levin/corpus.hpp"
#include "text/corpus_file.hpp"
#include "text/coverage.hpp"

namespace levin::text {

/// The files of `corpus`. Refuses a token store. The folder `output` may lie in an input folder, so the files
/// in it that `is_output` accepts are left out.
std::vector<std::filesystem::path> text_files(const Corpus& corpus, const std::filesystem::path& output = {},
                                              bool (*is_output)(const std::filesystem::path&) = nullptr);

/// Whether `path` is `folder` or lies below it. Neither has to exist.
bool is_within(const std::filesystem::path& path, const std::filesystem::path& folder);

/// Refuses a `cache` in one of the corpus's folders, where the next call would take it for input.
void expect_cache_outside(const Corpus& corpus, const std::filesystem::path& cache);

/// Whether an uncased vocabulary would strip vowel signs or tones from much of the text. It reads all of it.
bool needs_marks(Corpus corpus);

/// The threads that a setting stands for: all usable cores if it is 0.
int thread_count(int setting);

/// Throws `Interrupted` if that has been requested.
void check_stop(const Corpus& corpus);

/// Refuses a corpus in which nothing was found.
[[noreturn]] void refuse_empty(const Corpus& corpus);

/// Passes them to `on_warning`, if there is one.
void warn(const Corpus& corpus, const std::vector<std::string>& warnings);
void warn_of_skipped_lines(const Corpus& corpus, std::int64_t count);

/// One pass over a corpus, in constant memory.
///
/// It goes in rounds. In each, one thread reads a batch of chunks, the others work on the batch before it,
/// and one collects the results of the batch before that. Results are collected in the corpus's order, and
/// of several faults in it the first is reported, so nothing depends on the number of threads.
class CorpusPass {
 public:
  CorpusPass(const Corpus& corpus, std::vector<std::filesystem::path> files);

  int threads() const { return pool_.size(); }
  const CorpusProgress& progress() const { return progress_; }

  /// Has the pass add a sample of the text to `coverage`, which must outlive it.
  void sample_into(Coverage& coverage) { coverage_ = &coverage; }

  /// Calls `work(chunk, thread, result)` for each chunk but the first `skipped`, and later `collect(result)`.
  /// `Result`s are used again and again, so that their buffers are too.
  template <class Result, class Work, class Collect>
  void run(Work work, Collect collect, std::int64_t skipped = 0) {
    std::vector<Result> results(2 * batch_size_);
    run_rounds([&](const Chunk& chunk, int thread, std::size_t slot) { work(chunk, thread, results[slot]); },
               [&](std::size_t slot) { collect(results[slot]); }, skipped);
  }

 private:
  struct Batch {
    std::vector<Chunk> chunks;
    std::int64_t first = 0;  // the number of chunks before it
    std::int64_t size = 0;
    std::int64_t files_read = 0;  // with it
    std::int64_t bytes_read = 0;
    std::exception_ptr error;  // what ended the reading after these chunks
  };

  void run_rounds(const std::function<void(const Chunk&, int, std::size_t)>& work,
                  const std::function<void(std::size_t)>& collect, std::int64_t skipped);
  void read(Batch& batch);
  void read(Chunk& chunk);
  void report(const Batch& batch);
  void sample(const Chunk& chunk);
  void finish() const;

  const Corpus& corpus_;
  std::vector<std::filesystem::path> files_;
  ThreadPool pool_;
  std::int64_t batch_size_;
  std::optional<CorpusFile> file_;
  std::int64_t chunks_read_ = 0;
  std::int64_t closed_files_ = 0;
  std::int64_t bytes_of_closed_files_ = 0;
  CorpusProgress progress_;
  std::int64_t lines_ = 0;
  int warnings_ = 0;
  Coverage* coverage_ = nullptr;
  std::mutex coverage_mutex_;
};

}  // namespace levin::text
