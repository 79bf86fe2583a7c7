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
#include "levin/fork_gate.hpp"

namespace levin::hub {
namespace {

namespace fs = std::filesystem;

constexpr auto kMostTextBytes = static_cast<std::int64_t>(formats::kMaxJsonBytes);
constexpr std::int64_t kMostWeightBytes = std::int64_t{64} << 30;
constexpr std::chrono::minutes kLongestPause(10);

// Among the kinds of file that Levin reads.
std::optional<fs::path> changed_file(const ModelCache& cache, const fs::path& folder) {
  for (std::error_code ignored; const auto& entry : fs::recursive_directory_iterator(folder, ignored)) {
    const fs::path& file = entry.path();
    const fs::path kind = file.extension();
    if ((kind == ".json" || kind == ".txt" || kind == ".safetensors") && cache.has_changed(file)) return file;
  }
  return std::nullopt;
}

bool is_whole_commit(std::string_view revision) {
  return (revision.size() == 40 || revision.size() == 64) &&
         revision.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

// As one part of a URL's path.
std::string escaped(std::string_view revision) {
  std::string text;
  for (const char c : revision)
    text += c == '/' || c == '+' ? fmt::format("%{:02X}", int{c}) : std::string(1, c);
  return text;
}

bool is_gated(const HttpResponse& response) { return response.header("x-error-code") == "GatedRepo"; }

// The folder that serves when the hub does not.
std::optional<fs::path> cached_model(const ModelCache& cache, const WantedFiles& wanted) {
  const std::optional<fs::path> folder = cache.last_snapshot();
  return folder && !changed_file(cache, *folder) && wanted.are_in(*folder) ? folder : std::nullopt;
}

/// The hub tells of a large file in headers of its own, beside a redirect to where it is stored.
std::string linked_header(const HttpResponse& head, const std::string& linked, const std::string& plain) {
  return head.header(head.headers.contains(linked) ? linked : plain);
}

/// Brings one commit of one model into the cache.
class Download final : public Snapshot {
 public:
  Download(const ModelName& name, const ModelCache& cache, const DownloadOptions& options)
      : name_(name.repository),
        revision_(name.revision),
        cache_(cache),
        options_(options),
        endpoint_(hub_endpoint()),
        client_(endpoint_, access_token(), options.stop) {}

  fs::path run(const WantedFiles& wanted) {
    const auto cached = cached_model(cache_, wanted);
    const HttpResponse head = ask(wanted.first, cached ? 0 : options_.retries);
    if (cached && !head.ok()) return *cached;
    if (!head.ok() && (head.status != 404 || !head.headers.contains("x-repo-commit")))
      fail_to_find(wanted.first, head);
    const std::string commit = identifier(head.header("x-repo-commit"), "commit");
    if (is_whole_commit(revision_) && commit != revision_) {
      fail("{} was asked for the commit {} of {}, and answers with {}; check HF_ENDPOINT and the proxy",
           client_.origin(), revision_, name_, commit);
    }
    revision_ = commit;
    while (const auto file = changed_file(cache_, folder())) {
      warn(
          fmt::format("{} had changed since it was downloaded, and is now {}. The hub's file takes its place",
                      file->string(), cache_.set_aside(*file).string()));
    }
    wanted.fetch(*this);
    // Last, so that it never names half of a model.
    if (!wanted.are_partial || !cached) cache_.set_last_commit(revision_);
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
      const HttpResponse response = send({url_of(progress.file), take, offset});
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

  /// The hub turns down an expired token even for a public model, which needs none.
  HttpResponse send(const HttpRequest& request) {
    HttpResponse response = client_.send(request);
    if (!response.is_denied() || is_gated(response) || !client_.drop_token()) return response;
    token_refusal_ = fmt::format("{} turned down the token ({})", client_.origin(), response.describe());
    response = client_.send(request);
    if (response.ok())
      warn(token_refusal_ + ", and gives the model without it. Renew HF_TOKEN, or run `hf auth login`");
    return response;
  }

  void warn(const std::string& warning) const {
    if (options_.on_warning) options_.on_warning(warning);
  }

  HttpResponse ask(const std::string& file, int retries) {
    for (int failures = 0;; ++failures) {
      HttpResponse response = send({url_of(file)});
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
      warn(news);
    }
    const fork_gate::Pause lets_others_fork;
    std::mutex mutex;
    std::unique_lock lock(mutex);
    const auto time =
        std::chrono::milliseconds(100) * (1 << (2 * std::min(failures, 4))) + response.retry_after;
    std::condition_variable_any().wait_for(lock, options_.stop, time, [] { return false; });
  }

  std::string url_of(const std::string& file) const {
    return fmt::format("{}/{}/resolve/{}/{}", endpoint_, name_, escaped(revision_), file);
  }

  std::string identifier(std::string text, std::string_view kind) const {
    if (!is_plain_identifier(text)) {
      fail("{} gave no usable {} for {}; check HF_ENDPOINT and the proxy", client_.origin(), kind, name_);
    }
    return text;
  }

  std::string advice_on_token() const {
    const std::string advice = "set HF_TOKEN or run `hf auth login`";
    return token_refusal_.empty() ? advice : advice + "; " + token_refusal_;
  }

  [[noreturn]] void fail_to_find(const std::string& file, const HttpResponse& response) const {
    if (response.header("x-error-code") == "RevisionNotFound") {
      refuse("{} has no commit, tag or branch {} at {} ({})", name_, revision_, client_.origin(),
             response.describe());
    }
    if (is_gated(response) || (!response.is_denied() && response.status != 404))
      fail_to_fetch(file, response);
    refuse(
        "{} is neither a folder nor a model that {} gives out{} ({}). Check the spelling, and that the name "
        "has "
        "its owner in front. For a private model, {}",
        name_, client_.origin(), revision_ == ModelName().revision ? "" : " at the revision " + revision_,
        response.describe(), advice_on_token());
  }

  [[noreturn]] void fail_to_fetch(const std::string& file, const HttpResponse& response) const {
    if (is_gated(response)) {
      refuse("{} is a gated model ({}). Ask for access on its page, then {}", name_, response.describe(),
             advice_on_token());
    }
    fail(
        "cannot download {} of {} from {}: {}. Check the network and the proxy, or give the path of a model "
        "folder",
        file, name_, client_.origin(), response.describe());
  }

  std::string name_;
  std::string revision_;  // As it was asked for; then its commit, so that all files belong together.
  const ModelCache& cache_;
  const DownloadOptions& options_;
  std::string endpoint_;
  HttpClient client_;
  std::string token_refusal_;  // Empty unless the token was dropped.
};

}  // namespace

fs::path download(const std::string& name, const WantedFiles& wanted, const DownloadOptions& options) {
  const std::optional<ModelName> parsed = ModelName::parse(name);
  if (!parsed) refuse("{} is neither a folder nor a hub name, such as google-bert/bert-base-cased", name);
  const ModelCache cache(*parsed);
  const std::string offline = offline_variable();
  if (offline.empty()) return Download(*parsed, cache, options).run(wanted);
  if (auto folder = cached_model(cache, wanted)) return *std::move(folder);
  const std::optional<fs::path> folder = cache.last_snapshot();
  if (const auto file = folder ? changed_file(cache, *folder) : std::nullopt) {
    refuse(
        "{} has changed since it was downloaded, and {} forbids a new download. To use the model as it is, "
        "name its folder",
        file->string(), offline);
  }
  refuse("{} is neither a folder nor in the Hugging Face cache, and {} forbids a download", name, offline);
}

}  // namespace levin::hub
