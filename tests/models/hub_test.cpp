#include "levin/models/folder.hpp"

#include <gmock/gmock.h>

#include <future>
#include <map>

#include "core/files.hpp"
#include "formats/safetensors.hpp"
#include "hub/cache.hpp"
#include "levin/environment.hpp"
#include "models/loopback_server.hpp"
#include "models/sentence_modules.hpp"
#include "support/bert_samples.hpp"
#include "support/errors.hpp"
#include "support/process.hpp"

namespace levin::models {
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
    if (hub_failures-- > 0) return reply(request, failure_status, failure_headers);
    const std::string path = request.substr(0, request.find(" HTTP"));
    const std::string file = path.substr(path.find('/', path.find("/resolve/") + 9) + 1);
    const std::size_t start = path.find("/resolve/") + 9;
    const std::string revision = path.substr(start, path.find('/', start) - start);
    const std::string known =
        "X-Repo-Commit: " + (revisions.contains(revision) ? revisions[revision] : commit) + "\r\n";
    if (token_has_expired && request.find("Authorization") != std::string::npos)
      return reply(request, 401, "X-Error-Message: Invalid credentials in Authorization header\r\n");
    if (gate_status != 0)
      return reply(request, gate_status,
                   "X-Error-Code: GatedRepo\r\nX-Error-Message: Access is \x1b restricted.\r\n");
    if (revision == "absent") return reply(request, 404, "X-Error-Code: RevisionNotFound\r\n");
    if (path.find("/api/resolve-cache/") != std::string::npos)
      return reply(request, 200, "", files["vocab.txt"]);
    if (path.find("/owner/base/resolve/") != std::string::npos)
      return reply(request, 200, known + "ETag: " + etag_of(file) + "\r\n",
                   read_file(testing::bert_fixture() / file));
    if (path.find("/owner/model/resolve/") == std::string::npos) return reply(request, 401);
    if (!files.contains(file)) return reply(request, 404, is_mirror ? "" : known);
    if (file == "vocab.txt" && redirects_small_files) {
      return reply(
          request, 307,
          known + "X-Linked-ETag: \"" + vocabulary_etag + "\"\r\nLocation: /api/resolve-cache/vocab.txt\r\n",
          "Temporary Redirect");
    }
    if (file != "model.safetensors") {
      return reply(request, 200, known + "ETag: W/\"" + etag_of(file) + "\"\r\n", files[file]);
    }
    return reply(request, 302,
                 known + "X-Linked-ETag: \"" + weights_etag + "\"\r\nX-Linked-Size: " + weights_size +
                     "\r\nLocation: " + store.url() + "/blob\r\n");
  }

  std::string etag_of(const std::string& file) const {
    return file == "vocab.txt" ? vocabulary_etag : "e" + std::to_string(std::hash<std::string>()(file));
  }

  std::string answer_for_store(const std::string& request) {
    if (redirects_forever) return reply(request, 302, "Location: /again\r\n");
    const std::string& weights = files["model.safetensors"];
    const bool ranged = knows_ranges && request.find("Range: bytes=4-") != std::string::npos;
    const std::string whole =
        ranged ? reply(request, 206, "Content-Range: bytes " + std::to_string(range_start) + "-9/10\r\n",
                       weights.substr(range_start))
               : reply(request, 200, "", weights);
    return cuts-- > 0 ? whole.substr(0, whole.size() - 6) : whole;
  }

  static std::string weights(const hub::DownloadOptions& options = {}) {
    return read_file(download_model("owner/model", options) / "model.safetensors");
  }

  std::map<std::string, std::string> files{{"config.json", R"({"model_type": "bert"})"},
                                           {"vocab.txt", "[PAD]\n"},
                                           {"model.safetensors", "0123456789"}};
  std::string commit = "c0ffee";
  // From `sha256sum` and `git hash-object`.
  std::string weights_etag = "84d89877f0d4041efb6bf91a16f0248f2fd573e6af05c19f96bedb9f882f7882";
  std::string vocabulary_etag = "7d59d1552e25259c1631f1f59a861832f3137588";
  std::string weights_size = "10";
  int hub_failures = 0;
  int failure_status = 503;
  std::string failure_headers;
  int cuts = 0;
  int range_start = 4;
  bool redirects_forever = false;
  bool knows_ranges = true;
  bool is_mirror = false;
  bool redirects_small_files = false;
  bool token_has_expired = false;
  int gate_status = 0;
  std::map<std::string, std::string> revisions;  // Their commits. Any other stands for `commit`.

  testing::TempDir home;
  fs::path cache = home / "hub/models--owner--model";
  LoopbackServer store{[this](const std::string& request) { return answer_for_store(request); }};
  LoopbackServer hub{[this](const std::string& request) { return answer(request); }};
  std::array<ScopedEnvironment, 4> variables{{{"HF_HOME", home.path()},
                                              {"HF_HUB_CACHE", ""},
                                              {"HF_ENDPOINT", hub.url() + "/"},
                                              {"no_proxy", "127.0.0.1"}}};
  std::optional<ScopedEnvironment> token{std::in_place, "HF_TOKEN", "made_up_token"};
};

TEST_F(HubTest, FillsTheStandardCacheOnce) {
  hub::DownloadProgress last;
  EXPECT_EQ(weights({.on_progress = [&](const hub::DownloadProgress& progress) { last = progress; }}),
            "0123456789");
  EXPECT_EQ(std::tie(last.file, last.bytes, last.total_bytes), std::tuple("model.safetensors", 10, 10));
  EXPECT_EQ(read_file(cache / "refs/main"), commit);
  EXPECT_EQ(fs::read_symlink(cache / "snapshots/c0ffee/model.safetensors"), "../../blobs/" + weights_etag);

  const std::size_t before = hub.requests().size();
  EXPECT_EQ(download_model("owner/model"), cache / "snapshots/c0ffee");
  EXPECT_EQ(hub.requests().size(), before + 1);
}

class HubWithModel : public HubTest {
 protected:
  HubWithModel() {
    files.erase("vocab.txt");
    for (const char* file : {"config.json", "tokenizer.json"})
      files[file] = read_file(testing::bert_fixture() / file);
  }

  std::string refusal(ModelUse use) {
    fs::remove_all(cache);
    return error_from<InputError>([&] { download_model("owner/model", {}, use); });
  }
};

TEST_F(HubWithModel, WhatWillBeRefusedIsRefusedBeforeTheWeights) {
  EXPECT_THAT(refusal(ModelUse::prediction), HasSubstr("(BertForPreTraining) has no head that classifies"));
  files["modules.json"] = R"([{"path": "1_LSTM", "type": "sentence_transformers.models.LSTM"}])";
  EXPECT_THAT(refusal(ModelUse::embedding), HasSubstr("the module sentence_transformers.models.LSTM"));
  std::string& config = files["config.json"];
  config.replace(config.find("ForPreTraining"), 14, "Model");
  EXPECT_THAT(refusal(ModelUse::fill_mask), HasSubstr("(BertModel) has no masked-word head"));
  files["tokenizer_config.json"] = R"({"tokenizer_class": "BertJapaneseTokenizer"})";
  EXPECT_THAT(refusal(ModelUse::encoder), HasSubstr("BertJapaneseTokenizer"));
  EXPECT_THAT(hub.requests(), Each(Not(HasSubstr("safetensors"))));

  files.erase("modules.json");
  files.erase("tokenizer_config.json");
  fs::remove_all(cache);
  EXPECT_NO_THROW(download_model("owner/model", {}, ModelUse::fill_mask))
      << "it may have the head all the same";
}

TEST_F(HubWithModel, ATokenizerComesWithoutTheWeights) {
  EXPECT_EQ(load_tokenizer(download_model("owner/model", {}, ModelUse::tokenizer)).vocabulary().size(), 61);
  EXPECT_THAT(hub.requests(), Each(Not(HasSubstr("safetensors"))));
}

TEST_F(HubWithModel, AWholeModelOutlastsTheTokenizerOfANewerCommit) {
  const fs::path whole = download_model("owner/model");
  commit = "decaf";
  download_model("owner/model", {}, ModelUse::tokenizer);
  const ScopedEnvironment offline("HF_HUB_OFFLINE", "1");
  EXPECT_EQ(download_model("owner/model"), whole);
}

TEST_F(HubWithModel, ModulesAreUnknownUnlessTheCacheShowsThatThereAreNone) {
  const fs::path folder = download_model("owner/model");
  EXPECT_EQ(SentenceModules::load(folder), nullptr);
  fs::remove_all(cache / ".no_exist");
  const auto modules = SentenceModules::load(folder);
  ASSERT_NE(modules, nullptr);
  EXPECT_FALSE(are_known(modules));
  EXPECT_THAT(modules->refusal, HasSubstr("whether owner/model has a modules.json"));

  const char* listing = "hub/models--owner--model/trees/c0ffee.json";
  home.write(listing, R"({"files": {"config.json": {}}})");
  EXPECT_EQ(SentenceModules::load(folder), nullptr);
  home.write(listing, R"({"files": {"modules.json": {}}})");
  EXPECT_NE(SentenceModules::load(folder), nullptr);
}

TEST_F(HubWithModel, AMirrorThatLacksTheModulesIsBelievedAndAskedAgain) {
  is_mirror = true;
  EXPECT_EQ(SentenceModules::load(download_model("owner/model", {}, ModelUse::embedding)), nullptr);
  files["modules.json"] = "[]";
  EXPECT_TRUE(are_known(SentenceModules::load(download_model("owner/model"))));
}

TEST_F(HubWithModel, AnAdapterIsMergedIntoTheModelThatItNames) {
  const std::string layer = "base_model.model.bert.pooler.dense";
  const std::vector<float> ones(24, 1);
  formats::write_safetensors(home / "adapter", {{{layer + ".lora_A.weight", Array(ones, {1, 24})},
                                                 {layer + ".lora_B.weight", Array(ones, {24, 1})}}});
  files["adapter_model.safetensors"] = read_file(home / "adapter");
  files["adapter_config.json"] =
      R"({"peft_type": "LORA", "lora_alpha": 3, "base_model_name_or_path": "owner/base"})";
  const auto first_weight = [](const fs::path& folder) {
    return SavedModel::load(folder).weights.at("bert.pooler.dense.weight").at(0);
  };
  const double merged = first_weight(download_model("owner/model"));
  EXPECT_NEAR(merged, first_weight(testing::bert_fixture()) + 3, 1e-6);
  {
    const ScopedEnvironment offline("HF_HUB_OFFLINE", "1");
    EXPECT_EQ(first_weight(download_model("owner/model")), merged);
  }

  home.write("own/adapter_config.json", files["adapter_config.json"]);
  home.write("own/adapter_model.safetensors", files["adapter_model.safetensors"]);
  SavedModel::load(download_model("owner/model")).save(home / "own");
  EXPECT_EQ(first_weight(home / "own"), merged) << "it is not applied twice";

  files.erase("config.json");
  EXPECT_THAT(refusal(ModelUse::any), HasSubstr("owner/model has only a PEFT adapter for owner/base"));
}

TEST_F(HubWithModel, ModulesComeFromTheirOwnFoldersAndNoOthers) {
  files["modules.json"] = R"([{"path": "../1_Pooling", "type": "sentence_transformers.models.Pooling"}])";
  EXPECT_THAT(refusal(ModelUse::embedding), HasSubstr("not a folder beside it"));
  fs::remove_all(cache);
  files["modules.json"] = R"([{"path": "1_Pooling", "type": "sentence_transformers.models.Pooling"}])";
  files["1_Pooling/config.json"] = "{}";
  EXPECT_EQ(read_file(download_model("owner/model", {}, ModelUse::embedding) / "1_Pooling/config.json"),
            "{}");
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

TEST_F(HubTest, ARangeThatWasNotAskedForIsNeverSplicedIn) {
  cuts = 1;
  range_start = 5;
  EXPECT_THAT(error_from([] { weights(); }), HasSubstr("sent the range \"bytes 5-9/10\""));
  cuts = 1;
  range_start = 2;
  EXPECT_EQ(weights(), "0123456789");
}

TEST_F(HubTest, ADamagedFileNeverEntersTheCache) {
  for (const char* file : {"vocab.txt", "model.safetensors"}) {
    const char whole = std::exchange(files[file][2], '\0');
    EXPECT_THAT(error_from([] { weights(); }),
                HasSubstr(std::string(file) + " of owner/model arrived damaged"));
    files[file][2] = whole;
  }
  EXPECT_EQ(weights(), "0123456789");
  EXPECT_EQ(read_file(cache / "snapshots/c0ffee/vocab.txt"), "[PAD]\n");
}

TEST_F(HubTest, ASmallFileBehindARedirectWithoutASizeIsChecked) {
  redirects_small_files = true;
  // The second is Git's name for the file in a repository that uses SHA-256.
  for (const std::string& etag :
       {std::string(vocabulary_etag),
        std::string("a8c8df1d3ccfe59fac62f7434706177793579065f32ab8c46750b961ef766168")}) {
    fs::remove_all(cache);
    vocabulary_etag = etag;
    for (const char* damaged : {"[PAD]", "[PaD]\n", ""}) {
      files["vocab.txt"] = damaged;
      EXPECT_THAT(error_from([] { weights(); }), HasSubstr("vocab.txt of owner/model arrived damaged"));
    }
    files["vocab.txt"] = "[PAD]\n";
    EXPECT_EQ(read_file(download_model("owner/model") / "vocab.txt"), "[PAD]\n");
  }
}

TEST_F(HubTest, AFileThatChangedInTheCacheIsSetAsideAndFetchedAgain) {
  write_file(download_model("owner/model") / "model.safetensors", "01234");
  {
    const ScopedEnvironment offline("HF_HUB_OFFLINE", "1");
    EXPECT_THAT(error_from<InputError>([] { weights(); }), HasSubstr("model.safetensors has changed"));
  }
  std::string warning;
  EXPECT_EQ(weights({.on_warning = [&](const std::string& text) { warning = text; }}), "0123456789");
  const fs::path kept = cache / "blobs" / (weights_etag + ".changed");
  EXPECT_THAT(warning, HasSubstr(kept.filename().string()));
  EXPECT_EQ(read_file(kept), "01234");

  // As another client leaves it, which is whole and has no mark.
  fs::remove_all(cache / ".checked");
  const std::size_t before = store.requests().size();
  EXPECT_EQ(weights(), "0123456789");
  EXPECT_EQ(store.requests().size(), before);
}

TEST_F(HubTest, AnExpiredTokenIsLeftOut) {
  token_has_expired = true;
  std::vector<std::string> warnings;
  EXPECT_EQ(weights({.on_warning = [&](const std::string& text) { warnings.push_back(text); }}),
            "0123456789");
  EXPECT_THAT(warnings, ::testing::ElementsAre(HasSubstr("Invalid credentials")));
  EXPECT_THAT(hub.requests(), Contains(HasSubstr("Authorization")).Times(1));
  EXPECT_THAT(error_from<InputError>([] { download_model("owner/private"); }),
              HasSubstr("turned down the token (HTTP status 401, \"Invalid credentials"));
}

TEST_F(HubTest, AGatedModelGetsTheHubsOwnMessage) {
  for (const auto& [status, has_expired] :
       {std::pair(403, false), std::pair(401, false), std::pair(401, true)}) {
    gate_status = status;
    token_has_expired = has_expired;
    const std::string error = error_from<InputError>([] { weights(); });
    EXPECT_THAT(error,
                AllOf(HasSubstr("gated"), HasSubstr("Access is  restricted."), Not(HasSubstr("spelling"))));
    EXPECT_EQ(error.find("turned down the token") != std::string::npos, has_expired);
  }
}

TEST_F(HubTest, ARevisionIsACommitATagOrABranch) {
  const std::string old(40, 'a');
  revisions = {{old, old}, {"v1.0", old}, {"refs%2Fpr%2F1", "beef"}, {"beef", "beef"}};
  const std::map<std::string, std::string> commits{{old, old}, {"v1.0", old}, {"refs/pr/1", "beef"}};
  for (const auto& [revision, its_commit] : commits)
    EXPECT_EQ(find_model("owner/model@" + revision), cache / "snapshots" / its_commit);
  EXPECT_EQ(read_file(cache / "refs/v1.0"), old);
  EXPECT_EQ(read_file(cache / "refs/refs/pr/1"), "beef");
  EXPECT_FALSE(fs::exists(cache / "refs" / old) || fs::exists(cache / "refs/main"));

  EXPECT_THAT(error_from<InputError>([] { find_model("owner/model@absent"); }),
              HasSubstr("no commit, tag or branch absent"));
  EXPECT_THAT(error_from([] { find_model("owner/model@" + std::string(40, 'b')); }),
              HasSubstr("answers with c0ffee"));
  for (const char* revision : {"", "..", "a/../b", "/a", "a/", "a?b", "a@b"})
    EXPECT_FALSE(hub::ModelName::parse(std::string("owner/model@") + revision)) << revision;

  const ScopedEnvironment offline("HF_HUB_OFFLINE", "1");
  for (const auto& [revision, its_commit] : commits)
    EXPECT_EQ(find_model("owner/model@" + revision), cache / "snapshots" / its_commit);
  EXPECT_THROW(find_model("owner/model"), InputError);
}

TEST_F(HubWithModel, ASavedModelKnowsItsCommit) {
  files["model.safetensors"] = read_file(testing::bert_fixture() / "model.safetensors");
  weights_size = std::to_string(files["model.safetensors"].size());
  weights_etag = "weights";
  EXPECT_EQ(SavedModel::load(download_model("owner/model")).revision, commit);
  EXPECT_EQ(SavedModel::load(testing::bert_fixture()).revision, "");
}

TEST_F(HubTest, WaitsAsLongAsTheHubAsks) {
  failure_status = 429;
  for (const char* header : {"Retry-After: 1\r\n", "RateLimit: \"resolvers\";r=0;t=1\r\n"}) {
    fs::remove_all(cache);
    hub_failures = 1;
    failure_headers = header;
    std::string warning;
    const auto start = std::chrono::steady_clock::now();
    EXPECT_EQ(weights({.on_warning = [&](const std::string& text) { warning = text; }}), "0123456789");
    EXPECT_GE(std::chrono::steady_clock::now() - start, std::chrono::seconds(1));
    EXPECT_THAT(warning, HasSubstr("a pause of 1 s"));
  }
  fs::remove_all(cache);
  hub_failures = 1;
  failure_headers = "Retry-After: 3600\r\n";
  EXPECT_THAT(error_from([] { weights(); }), HasSubstr("a pause of 3600 s. Try again then"));
}

TEST_F(HubTest, TakesTheStoredTokenAndTheOlderVariables) {
  home.write("token", "stored_token\n");
  token.reset();
  const ScopedEnvironment place("HUGGINGFACE_HUB_CACHE", home / "elsewhere");
  EXPECT_EQ(download_model("owner/model"), home / "elsewhere/models--owner--model/snapshots/c0ffee");
  EXPECT_THAT(hub.requests(), Each(HasSubstr("Authorization: Bearer stored_token\r\n")));

  const ScopedEnvironment anonymous("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1");
  weights();
  EXPECT_THAT(hub.requests().back(), Not(HasSubstr("Authorization")));
  const ScopedEnvironment offline("TRANSFORMERS_OFFLINE", "Yes");
  EXPECT_THAT(error_from<InputError>([] { download_model("owner/other"); }),
              HasSubstr("TRANSFORMERS_OFFLINE"));
}

TEST_F(HubTest, FetchesEachShardOfTheWeights) {
  files.erase("model.safetensors");
  files["model.safetensors.index.json"] =
      R"({"weight_map": {"a": "one.safetensors", "b": "two.safetensors"}})";
  files["one.safetensors"] = "first";
  EXPECT_THAT(error_from<InputError>([] { download_model("owner/model"); }),
              HasSubstr("lacks two.safetensors"));
  commit = "decaf";
  files["two.safetensors"] = "second";
  EXPECT_EQ(read_file(download_model("owner/model") / "two.safetensors"), "second");
  const ScopedEnvironment offline("HF_HUB_OFFLINE", "1");
  EXPECT_EQ(read_file(download_model("owner/model") / "one.safetensors"), "first");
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
  files["config.json"] = R"({"model_type": "albert"})";
  EXPECT_THAT(error_from<InputError>([] { weights(); }), HasSubstr("albert"));
}

TEST_F(HubTest, NoNameLeadsOutOfTheCache) {
  for (const char* name : {"", "..", "../a", "a/..", "/a", "a/b/c", "a/", "a--b", ".a/b", "a/b?c", "a b"}) {
    EXPECT_FALSE(hub::is_hub_name(name)) << name;
  }
  weights_etag = "../../../outside";
  EXPECT_THAT(error_from([] { weights(); }), HasSubstr("no usable ETag"));
  commit = "../../../outside";
  EXPECT_THAT(error_from([] { weights(); }), HasSubstr("no usable commit"));
  EXPECT_FALSE(fs::exists(home / "outside"));
}

TEST_F(HubWithModel, ACommandWithCapsOnMemoryAndTimeStopsAtEachLimit) {
  const auto capped = [] {
    return testing::Process({"--data=1000000000", "--cpu=60", testing::binary_dir() / "levin", "embed",
                             "--model", "owner/model"},
                            {.program = "prlimit"})
        .wait()
        .err;
  };
  weights_size = "99000000000";
  EXPECT_THAT(capped(), HasSubstr("larger than the limit of 64"));
  EXPECT_TRUE(store.requests().empty());
  weights_size = "10";
  redirects_forever = true;
  EXPECT_THAT(capped(), HasSubstr("redirects more than 10 times"));
  files["tokenizer.json"].resize(101 << 20);
  fs::remove_all(cache);
  EXPECT_THAT(capped(), HasSubstr("tokenizer.json of owner/model is larger than the limit of 100"));
}

TEST_F(HubTest, AStopRequestEndsIt) {
  std::stop_source stop;
  const auto on_progress = [&](const hub::DownloadProgress&) { stop.request_stop(); };
  EXPECT_THROW(weights({.on_progress = on_progress, .stop = stop.get_token()}), Interrupted);
}

}  // namespace
}  // namespace levin::models
