#include "levin/bert/hub.hpp"

#include <gmock/gmock.h>

#include <future>
#include <map>

#include "bert/hub/cache.hpp"
#include "bert/loopback_server.hpp"
#include "core/files.hpp"
#include "levin/environment.hpp"
#include "support/errors.hpp"
#include "support/paths.hpp"

namespace levin::bert {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::Contains;
using ::testing::Each;
using testing::error_from;
using ::testing::HasSubstr;
using testing::LoopbackServer;
using ::testing::Not;
using testing::reply;

/// A hub that keeps its weights on a second server, as the real one does.
class HubTest : public ::testing::Test {
 protected:
  std::string answer(const std::string& request) {
    if (hub_failures-- > 0) return reply(request, 503);
    const std::string path = request.substr(0, request.find(" HTTP"));
    const std::string file = path.substr(path.rfind('/') + 1);
    if (path.find("/owner/model/resolve/") == std::string::npos) return reply(request, 401);
    const std::string known = "X-Repo-Commit: " + commit + "\r\n";
    if (!files.contains(file)) return reply(request, 404, known);
    if (file != "model.safetensors") {
      return reply(request, 200, known + "ETag: W/\"e" + std::to_string(file.size()) + "\"\r\n", files[file]);
    }
    return reply(request, 302,
                 known + "X-Linked-ETag: \"" + weights_etag + "\"\r\nX-Linked-Size: " + weights_size +
                     "\r\nLocation: " + store.url() + "/blob\r\n");
  }

  std::string answer_for_store(const std::string& request) {
    const std::string& weights = files["model.safetensors"];
    const bool ranged = knows_ranges && request.find("Range: bytes=4-") != std::string::npos;
    const std::string whole =
        ranged ? reply(request, 206, "", weights.substr(4)) : reply(request, 200, "", weights);
    return cuts-- > 0 ? whole.substr(0, whole.size() - 6) : whole;
  }

  static std::string weights(const DownloadOptions& options = {}) {
    return read_file(download_model("owner/model", options) / "model.safetensors");
  }

  std::map<std::string, std::string> files{{"config.json", R"({"model_type": "bert"})"},
                                           {"vocab.txt", "[PAD]\n"},
                                           {"model.safetensors", "0123456789"}};
  std::string commit = "c0ffee";
  std::string weights_etag = "abc";
  std::string weights_size = "10";
  int hub_failures = 0;
  int cuts = 0;
  bool knows_ranges = true;

  testing::TempDir home;
  fs::path cache = home / "hub/models--owner--model";
  LoopbackServer store{[this](const std::string& request) { return answer_for_store(request); }};
  LoopbackServer hub{[this](const std::string& request) { return answer(request); }};
  std::array<ScopedEnvironment, 5> variables{{{"HF_HOME", home.path()},
                                              {"HF_HUB_CACHE", ""},
                                              {"HF_ENDPOINT", hub.url() + "/"},
                                              {"HF_TOKEN", "made_up_token"},
                                              {"no_proxy", "127.0.0.1"}}};
};

TEST_F(HubTest, FillsTheStandardCacheOnce) {
  DownloadProgress last;
  EXPECT_EQ(weights({.on_progress = [&](const DownloadProgress& progress) { last = progress; }}),
            "0123456789");
  EXPECT_EQ(std::tie(last.file, last.bytes, last.total_bytes), std::tuple("model.safetensors", 10, 10));
  EXPECT_EQ(read_file(cache / "refs/main"), commit);
  EXPECT_EQ(fs::read_symlink(cache / "snapshots/c0ffee/model.safetensors"), "../../blobs/abc");

  const std::size_t before = hub.requests().size();
  EXPECT_EQ(download_model("owner/model"), cache / "snapshots/c0ffee");
  EXPECT_EQ(hub.requests().size(), before + 1);
}

TEST_F(HubTest, OnlyTheHubGetsTheToken) {
  weights();
  EXPECT_THAT(hub.requests(), Each(HasSubstr("Authorization: Bearer made_up_token")));
  ASSERT_EQ(store.requests().size(), 1);
  EXPECT_THAT(store.requests(), Each(Not(HasSubstr("made_up_token"))));
  EXPECT_THAT(error_from<InputError>([] { download_model("owner/other"); }),
              AllOf(HasSubstr("owner/other is neither a folder nor"), Not(HasSubstr("made_up_token"))));
}

TEST_F(HubTest, RetriesAndGoesOnFromTheLastByte) {
  hub_failures = cuts = 1;
  EXPECT_EQ(weights(), "0123456789");
  EXPECT_THAT(store.requests(), Contains(HasSubstr("Range: bytes=4-")));
}

TEST_F(HubTest, CopesWithAServerThatKnowsNoRanges) {
  cuts = 1;
  knows_ranges = false;
  EXPECT_EQ(weights(), "0123456789");
}

TEST_F(HubTest, AFailedDownloadLeavesNoPartOfTheFile) {
  cuts = 100;
  EXPECT_THAT(error_from([] { weights({.retries = 1}); }), HasSubstr("cannot download model.safetensors"));
  cuts = 0;
  files["model.safetensors"] = "short";
  EXPECT_THAT(error_from([] { weights(); }), HasSubstr("another size"));
  for (const auto& blob : fs::directory_iterator(cache / "blobs")) {
    EXPECT_THAT(blob.path().filename().string(), Not(HasSubstr(weights_etag)));
  }
  EXPECT_FALSE(fs::exists(cache / "refs/main"));
}

TEST_F(HubTest, TwoDownloadsAtOnceFetchTheWeightsOnce) {
  auto other = std::async(std::launch::async, [] { return weights(); });
  EXPECT_EQ(weights(), other.get());
  EXPECT_EQ(store.requests().size(), 1);
}

TEST_F(HubTest, TheCacheServesWhenTheHubIsDownOrForbidden) {
  {
    const ScopedEnvironment offline("HF_HUB_OFFLINE", "1");
    EXPECT_THAT(error_from<InputError>([] { weights(); }), HasSubstr("HF_HUB_OFFLINE"));
    EXPECT_TRUE(hub.requests().empty());
  }
  weights();
  hub_failures = 100;
  EXPECT_EQ(weights(), "0123456789");
  const ScopedEnvironment offline("HF_HUB_OFFLINE", "true");
  EXPECT_EQ(weights(), "0123456789");
  EXPECT_EQ(hub_failures, 99);
}

TEST_F(HubTest, OtherArchitecturesAndPicklesAreRefusedBeforeTheWeights) {
  files["pytorch_model.bin"] = files.extract("model.safetensors").mapped();
  EXPECT_THAT(error_from<InputError>([] { weights(); }), HasSubstr("pickle"));
  fs::remove_all(cache);
  files["config.json"] = R"({"model_type": "roberta"})";
  EXPECT_THAT(error_from<InputError>([] { weights(); }), HasSubstr("roberta"));
}

TEST_F(HubTest, NoNameLeadsOutOfTheCache) {
  for (const char* name : {"", "..", "../a", "a/..", "/a", "a/b/c", "a/", "a--b", ".a/b", "a/b?c", "a b"}) {
    EXPECT_FALSE(is_hub_name(name)) << name;
  }
  weights_etag = "../../../outside";
  EXPECT_THAT(error_from([] { weights(); }), HasSubstr("no usable ETag"));
  commit = "../../../outside";
  EXPECT_THAT(error_from([] { weights(); }), HasSubstr("no usable commit"));
  EXPECT_FALSE(fs::exists(home / "outside"));
}

TEST_F(HubTest, AFileOverItsLimitIsRefusedBeforeItIsFetched) {
  weights_size = "99000000000";
  EXPECT_THAT(error_from<InputError>([] { weights(); }), HasSubstr("larger than the limit of 64"));
  EXPECT_TRUE(store.requests().empty());
}

TEST_F(HubTest, AStopRequestEndsIt) {
  std::stop_source stop;
  const auto on_progress = [&](const DownloadProgress&) { stop.request_stop(); };
  EXPECT_THROW(weights({.on_progress = on_progress, .stop = stop.get_token()}), Interrupted);
}

}  // namespace
}  // namespace levin::bert
