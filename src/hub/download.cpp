#include "hub/download.hpp"

#include <algorithm>
#include <charconv>
#include <chrono>
#include <condition_variable>
#include <mutex>

#include "core/fail.hpp"
#include "core/files.hpp"
#include "core/memory.hpp"
#include "formats/json.hpp"
#include "hub/cache.hpp"
#include "hub/file_hash.hpp"
#include "hub/http.hpp"
#include "hub/settings.hpp"

namespace levin::hub {
namespace {

namespace fs = std::filesystem;

constexpr auto kMostTextBytes = static_cast<std::int64_t>(formats::kMaxJsonBytes);
constexpr std::int64_t kMostWeightBytes = std::int64_t{64} << 30;
constexpr std::chrono::minutes kLongestPause(10);

std::optional<fs::path> cached_model(const ModelCache& cache, const WantedFiles& wanted) {
  const std::optional<fs::path> folder = cache.main_snapshot();
  return folder && wanted.are_in(*folder) ? folder : std::nullopt;
}

/// The hub tells of a large file in headers of its own, beside a redirect to where it is stored.
std::string linked_header(const HttpResponse& head, const std::string& linked, const std::string& plain) {
  return head.header(head.headers.contains(linked) ? linked : plain);
}

/// Brings one commit of one model into the cache.
class Download final : public Snapshot {
 public:
  Download(std::string name, const ModelCache& cache, const DownloadOptions& options)
      : name_(std::move(name)),
        cache_(cache),
        options_(options),
        endpoint_(hub_endpoint()),
        client_(endpoint_, access_token(), options.stop) {}

  fs::path run(const WantedFiles& wanted) {
    const auto cached = cached_model(cache_, wanted);
    const HttpResponse head = ask(wanted.first, cached ? 0 : options_.retries);
    if (cached && !head.ok()) return *cached;
    const bool exists = head.ok() || (head.status == 404 && head.headers.contains("x-repo-commit"));
    if (!exists && (head.status == 401 || head.status == 403 || head.status == 404)) {
      refuse(
          "{} is neither a folder nor a model that {} gives out ({}). Check the spelling, and that the name "
          "has its owner in front. For a private model, set HF_TOKEN or run `hf auth login`",
          name_, client_.origin(), head.describe());
    }
    if (!exists) fail_to_fetch(wanted.first, head);
    revision_ = identifier(head.header("x-repo-commit"), "commit");
    wanted.fetch(*this);
    // Last, so that it never names half of a model.
    if (!wanted.are_partial || !cached) cache_.set_main_commit(revision_);
    return folder();
  }

  fs::path folder() const override { return cache_.snapshot(revision_); }

  bool offers(const std::string& file) override { return ask(file, 0).ok(); }

  bool fetch(const std::string& file) override {
    if (!is_plain_path(file))
      refuse("{} lists the file \"{:.100}\", whose name is not a plain one", name_, file);
    if (is_present(cache_.snapshot(revision_) / file)) return true;
    if (cache_.known_absent(revision_, file)) return false;
    const HttpResponse head = ask(file, options_.retries);
    if (head.status == 404) {
      // The hub names the commit when it is sure; a mirror may just lack the file for now.
      cache_.mark_absent(revision_, file, head.header("x-repo-commit") == revision_);
      return false;
    }
    if (!head.ok()) fail_to_fetch(file, head);

    std::string etag = linked_header(head, "x-linked-etag", "etag");
    if (etag.starts_with("W/")) etag.erase(0, 2);
    std::erase(etag, '"');
    DownloadProgress progress{file};
    const std::string size = linked_header(head, "x-linked-size", "content-length");
    std::from_chars(size.data(), size.data() + size.size(), progress.total_bytes);
    cache_.add(
        revision_, file, identifier(etag, "ETag"), [&](AtomicFile& blob) { receive(progress, etag, blob); },
        options_.stop);
    return true;
  }

 private:
  /// After a lost connection it goes on from the last byte that arrived.
  void receive(DownloadProgress& progress, const std::string& etag, AtomicFile& blob) {
    FileHash hash(etag, progress.total_bytes);
    const auto check_size = [&](bool fits) {
      if (fits || progress.total_bytes == 0) return;
      fail("{} of {} arrived with another size than the {} bytes announced; try again", progress.file, name_,
           progress.total_bytes);
    };
    const auto check_limit = [&](std::int64_t bytes) {
      const std::int64_t limit = progress.file.ends_with(".safetensors") ? kMostWeightBytes : kMostTextBytes;
      if (bytes > limit)
        refuse("{} of {} is larger than the limit of {}", progress.file, name_, format_bytes(limit));
    };
    check_limit(progress.total_bytes);
    const auto take = [&](std::string_view bytes) {
      progress.bytes += std::ssize(bytes);
      check_limit(progress.bytes);
      check_size(progress.bytes <= progress.total_bytes);
      blob.write(bytes);
      hash.add(bytes);
      if (options_.on_progress) options_.on_progress(progress);
    };
    for (int failures = 0;; ++failures) {
      const std::int64_t offset = progress.bytes;
      const HttpResponse response = client_.send({url_of(progress.file), take, offset});
      if (response.ok()) break;
      if (progress.bytes > offset) failures = 0;
      if (!response.may_pass() || failures >= options_.retries) fail_to_fetch(progress.file, response);
      pause(failures, response);
    }
    check_size(progress.bytes == progress.total_bytes);
    if (!hash.matches()) {
      fail(
          "{} of {} arrived damaged: its hash is not the one announced, {}. Nothing of it was kept; try "
          "again",
          progress.file, name_, etag);
    }
  }

  HttpResponse ask(const std::string& file, int retries) {
    for (int failures = 0;; ++failures) {
      HttpResponse response = client_.send({url_of(file)});
      if (!response.may_pass() || failures >= retries) return response;
      pause(failures, response);
    }
  }

  void pause(int failures, const HttpResponse& response) const {
    if (response.retry_after.count() > 0) {
      const std::string news =
          fmt::format("{} answers with {}, and asks for a pause of {} s", client_.origin(),
                      response.describe(), response.retry_after.count());
      if (response.retry_after > kLongestPause)
        fail("{}. Try again then; with a token in HF_TOKEN, the hub allows more requests", news);
      if (options_.on_warning) options_.on_warning(news);
    }
    std::mutex mutex;
    std::unique_lock lock(mutex);
    const auto time =
        std::chrono::milliseconds(100) * (1 << (2 * std::min(failures, 4))) + response.retry_after;
    std::condition_variable_any().wait_for(lock, options_.stop, time, [] { return false; });
  }

  std::string url_of(const std::string& file) const {
    return fmt::format("{}/{}/resolve/{}/{}", endpoint_, name_, revision_, file);
  }

  std::string identifier(std::string text, std::string_view kind) const {
    if (!is_plain_identifier(text)) {
      fail("{} gave no usable {} for {}; check HF_ENDPOINT and the proxy", client_.origin(), kind, name_);
    }
    return text;
  }

  [[noreturn]] void fail_to_fetch(const std::string& file, const HttpResponse& response) const {
    fail(
        "cannot download {} of {} from {}: {}. Check the network and the proxy, or give the path of a model "
        "folder",
        file, name_, client_.origin(), response.describe());
  }

  std::string name_;
  const ModelCache& cache_;
  const DownloadOptions& options_;
  std::string endpoint_;
  HttpClient client_;
  std::string revision_ = "main";  // Then its commit, so that all files belong together.
};

}  // namespace

fs::path download(const std::string& name, const WantedFiles& wanted, const DownloadOptions& options) {
  if (!is_hub_name(name))
    refuse("{} is neither a folder nor a hub name, such as google-bert/bert-base-cased", name);
  const ModelCache cache(name);
  const std::string offline = offline_variable();
  if (offline.empty()) return Download(name, cache, options).run(wanted);
  if (auto folder = cached_model(cache, wanted)) return *std::move(folder);
  refuse("{} is neither a folder nor in the Hugging Face cache, and {} forbids a download", name, offline);
}

}  // namespace levin::hub
