#include "levin/bert/hub.hpp"

#include <algorithm>
#include <charconv>
#include <chrono>
#include <condition_variable>
#include <mutex>

#include "bert/folder_files.hpp"
#include "bert/hub/cache.hpp"
#include "bert/hub/http.hpp"
#include "core/environment.hpp"
#include "core/fail.hpp"
#include "core/files.hpp"
#include "core/memory.hpp"
#include "formats/json.hpp"

namespace levin::bert {
namespace {

namespace fs = std::filesystem;

constexpr auto kMostTextBytes = static_cast<std::int64_t>(formats::kMaxJsonBytes);
constexpr std::int64_t kMostWeightBytes = std::int64_t{64} << 30;

bool offline() {
  const std::string value = environment_variable("HF_HUB_OFFLINE").value_or("");
  return value == "1" || value == "ON" || value == "on" || value.find_first_of("TtYy") == 0;
}

std::string hub_endpoint() {
  std::string endpoint = environment_variable("HF_ENDPOINT").value_or("");
  while (endpoint.ends_with('/')) endpoint.pop_back();
  return endpoint.empty() ? "https://huggingface.co" : endpoint;
}

std::optional<fs::path> cached_model(const ModelCache& cache) {
  const auto commit = cache.main_commit();
  if (!commit) return std::nullopt;
  fs::path folder = cache.snapshot(*commit);
  const auto has = [&](const char* file) { return is_present(folder / file); };
  if (has(kConfigFile) && has(kWeightsFile) && (has(kVocabularyFile) || has(kPipelineFile))) return folder;
  return std::nullopt;
}

/// The hub tells of a large file in headers of its own, beside a redirect to where it is stored.
std::string linked_header(const HttpResponse& head, const std::string& linked, const std::string& plain) {
  return head.header(head.headers.contains(linked) ? linked : plain);
}

/// Brings one commit of one model into the cache.
class Download {
 public:
  Download(std::string name, const ModelCache& cache, const DownloadOptions& options)
      : name_(std::move(name)),
        cache_(cache),
        options_(options),
        endpoint_(hub_endpoint()),
        client_(endpoint_, environment_variable("HF_TOKEN").value_or(""), options.stop) {}

  fs::path run() {
    const auto cached = cached_model(cache_);
    const HttpResponse head = ask(kConfigFile, cached ? 0 : options_.retries);
    if (cached && !head.ok()) return *cached;
    if (head.status == 401 || head.status == 403 || head.status == 404) {
      refuse(
          "{} is neither a folder nor a model that {} gives out ({}). Check the spelling, or set HF_TOKEN "
          "if the model is private",
          name_, client_.origin(), head.describe());
    }
    if (!head.ok()) fail_to_fetch(kConfigFile, head);
    revision_ = identifier(head.header("x-repo-commit"), "commit");
    fetch_model();
    cache_.set_main_commit(revision_);  // Last, so that it never names half of a model.
    return cache_.snapshot(revision_);
  }

 private:
  // Whatever can refuse the model comes before its weights.
  void fetch_model() {
    fetch(kConfigFile);
    const auto config = formats::JsonObject::read(cache_.snapshot(revision_) / kConfigFile);
    if (const auto type = config.get<std::string>("model_type", "bert"); type != "bert") {
      refuse("{} is a {} model, and Levin runs only BERT", name_, type);
    }
    fetch(kSettingsFile);
    const bool has_tokenizer = fetch(kPipelineFile);
    if (!fetch(kVocabularyFile) && !has_tokenizer)
      refuse("{} has neither {} nor {}", name_, kVocabularyFile, kPipelineFile);
    if (fetch(kWeightsFile)) return;
    if (ask("pytorch_model.bin", 0).ok()) {
      refuse(
          "{} has its weights only as a Python pickle, pytorch_model.bin, which Levin does not read. Load it "
          "in transformers, and give Levin the folder that save_pretrained writes",
          name_);
    }
    refuse("{} has no {}", name_, kWeightsFile);
  }

  /// False if the model has no such file.
  bool fetch(const std::string& file) {
    if (is_present(cache_.snapshot(revision_) / file)) return true;
    if (cache_.known_absent(revision_, file)) return false;
    const HttpResponse head = ask(file, options_.retries);
    if (head.status == 404) {
      // The hub names the commit when it is sure; a mirror may just lack the file for now.
      if (head.header("x-repo-commit") == revision_) cache_.mark_absent(revision_, file);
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
        revision_, file, identifier(etag, "ETag"), [&](AtomicFile& blob) { receive(progress, blob); },
        options_.stop);
    return true;
  }

  /// After a lost connection it goes on from the last byte that arrived.
  void receive(DownloadProgress& progress, AtomicFile& blob) {
    const auto check_size = [&](bool fits) {
      if (fits || progress.total_bytes == 0) return;
      fail("{} of {} arrived with another size than the {} bytes announced; try again", progress.file, name_,
           progress.total_bytes);
    };
    const auto check_limit = [&](std::int64_t bytes) {
      const std::int64_t limit = progress.file == kWeightsFile ? kMostWeightBytes : kMostTextBytes;
      if (bytes > limit)
        refuse("{} of {} is larger than the limit of {}", progress.file, name_, format_bytes(limit));
    };
    check_limit(progress.total_bytes);
    const auto take = [&](std::string_view bytes) {
      progress.bytes += std::ssize(bytes);
      check_limit(progress.bytes);
      check_size(progress.bytes <= progress.total_bytes);
      blob.write(bytes);
      if (options_.on_progress) options_.on_progress(progress);
    };
    for (int failures = 0;; ++failures) {
      const std::int64_t offset = progress.bytes;
      const HttpResponse response = client_.send({url_of(progress.file), take, offset});
      if (response.ok()) return check_size(progress.bytes == progress.total_bytes);
      if (progress.bytes > offset) failures = 0;
      if (!response.may_pass() || failures >= options_.retries) fail_to_fetch(progress.file, response);
      pause(failures);
    }
  }

  HttpResponse ask(const std::string& file, int retries) {
    for (int failures = 0;; ++failures) {
      HttpResponse response = client_.send({url_of(file)});
      if (!response.may_pass() || failures >= retries) return response;
      pause(failures);
    }
  }

  void pause(int failures) const {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    const auto time = std::chrono::milliseconds(100) * (1 << (2 * std::min(failures, 4)));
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

fs::path download_model(const std::string& name, const DownloadOptions& options) {
  if (!is_hub_name(name))
    refuse("{} is neither a folder nor a hub name, such as google-bert/bert-base-cased", name);
  const ModelCache cache(name);
  if (!offline()) return Download(name, cache, options).run();
  if (auto folder = cached_model(cache)) return *std::move(folder);
  refuse("{} is neither a folder nor in the Hugging Face cache, and HF_HUB_OFFLINE forbids a download", name);
}

}  // namespace levin::bert
