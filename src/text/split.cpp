#include <algorithm>
#include <memory>
#include <optional>
#include <system_error>

#include "core/access.hpp"
#include "core/atomic_file.hpp"
#include "core/fail.hpp"
#include "core/files.hpp"
#include "core/mapped_file.hpp"
#include "core/scratch_folder.hpp"
#include "levin/corpus.hpp"
#include "text/corpus_pass.hpp"

namespace levin {
namespace {

namespace fs = std::filesystem;

constexpr int kMaxDealtShards = 512;  // all are open at once
constexpr std::int64_t kShardBytes = std::int64_t{64} << 20;

std::string shard_name(std::size_t index) { return fmt::format("sentences-{:05}.txt", index); }

bool is_shard(const fs::path& file) {
  const std::string name = file.filename().string();
  return name.size() == shard_name(0).size() && name.starts_with("sentences-") && name.ends_with(".txt");
}

// A chunk's sentences, each on a line, with an empty line before each document.
struct SplitChunk {
  std::string lines;
  std::int64_t sentences = 0;

  void fill(const text::Chunk& chunk) {
    lines.clear();
    sentences = 0;
    chunk.for_each_sentence([&](std::string_view sentence, bool starts_document) {
      if (starts_document) lines += '\n';
      lines.append(sentence) += '\n';
      ++sentences;
    });
    std::ranges::replace(lines, '\r', ' ');  // other programs would end a line there
  }
};

// Writes shards in a hidden folder, so that an earlier split stays whole until `commit`.
class TextShards {
 public:
  TextShards(fs::path folder, int dealt_shards, std::stop_token stop)
      : folder_(std::move(folder)), dealt_shards_(dealt_shards), stop_(std::move(stop)) {}

  std::int64_t documents() const { return documents_; }

  void add(std::string_view lines) {
    while (!lines.empty()) {
      if (lines.starts_with('\n')) {
        start_document();
        lines.remove_prefix(1);
      }
      const std::size_t size = std::min(lines.find("\n\n"), lines.size() - 1) + 1;
      files_[current_]->write(lines.substr(0, size));
      bytes_in_shard_ += static_cast<std::int64_t>(size);
      lines.remove_prefix(size);
    }
  }

  std::vector<fs::path> commit(std::span<const fs::path> sources) {
    for (std::size_t index = 0; index < files_.size(); ++index) close(index);
    const Descriptor turn = lock_folder(folder_, stop_);  // The shards of two splits must not mix.
    std::vector<fs::path> paths;
    std::error_code error;
    for (std::size_t index = 0; index < files_.size(); ++index) {
      paths.push_back(folder_ / shard_name(index));
      const fs::file_status earlier = fs::symlink_status(paths.back(), error);
      if (fs::is_symlink(earlier) || fs::is_other(earlier)) {
        AtomicFile linked(paths.back());
        linked.limit_access(sources);
        linked.write(MappedFile(hidden_path(index)).text());
        linked.commit();
        continue;
      }
      if (fs::exists(earlier)) fs::permissions(hidden_path(index), earlier.permissions(), error);
      limit_access(hidden_path(index), sources);
      fs::rename(hidden_path(index), paths.back(), error);
      if (error) fail("cannot write {}: {}", paths.back().string(), error.message());
    }
    for (std::size_t stale = files_.size(); fs::remove(folder_ / shard_name(stale), error); ++stale) {
    }
    return paths;
  }

 private:
  fs::path hidden_path(std::size_t index) const { return hidden_->path() / shard_name(index); }

  void start_document() {
    if (dealt_shards_ > 0) {
      current_ = documents_ % dealt_shards_;
    } else if (bytes_in_shard_ >= kShardBytes) {
      close(current_++);
      bytes_in_shard_ = 0;
    }
    ++documents_;
    if (current_ < files_.size()) return files_[current_]->write("\n");
    make_folder(folder_);
    if (!hidden_) hidden_.emplace(folder_, ".levin-split");
    files_.push_back(std::make_unique<AtomicFile>(hidden_path(current_)));
  }

  void close(std::size_t index) {
    if (files_[index]) files_[index]->commit();
    files_[index].reset();
  }

  fs::path folder_;
  int dealt_shards_;
  std::stop_token stop_;
  std::optional<ScratchFolder> hidden_;
  std::vector<std::unique_ptr<AtomicFile>> files_;
  std::size_t current_ = 0;
  std::int64_t bytes_in_shard_ = 0;
  std::int64_t documents_ = 0;
};

}  // namespace

SplitResult split_corpus(const Corpus& corpus, const fs::path& folder, int shards) {
  if (shards < 0 || shards > kMaxDealtShards) {
    refuse("the number of shards must be from 0 to {}, not {}", kMaxDealtShards, shards);
  }
  const std::vector<fs::path> files = text::text_files(corpus, folder, is_shard);
  text::CorpusPass pass(corpus, files);
  TextShards output(folder, shards, corpus.stop);
  std::int64_t sentences = 0;
  pass.run<SplitChunk>([](const text::Chunk& chunk, int, SplitChunk& result) { result.fill(chunk); },
                       [&](const SplitChunk& result) {
                         output.add(result.lines);
                         sentences += result.sentences;
                       });
  if (sentences == 0) text::refuse_empty(corpus);
  return {.shards = output.commit(files), .documents = output.documents(), .sentences = sentences};
}

}  // namespace levin
