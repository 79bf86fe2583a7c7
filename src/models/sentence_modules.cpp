#include "models/sentence_modules.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <nlohmann/json.hpp>
#include <numbers>
#include <utility>

#include "core/fail.hpp"
#include "core/files.hpp"
#include "formats/json.hpp"
#include "formats/safetensors.hpp"
#include "hub/cache.hpp"
#include "levin/ops.hpp"
#include "models/folder_files.hpp"
#include "models/transformer_module.hpp"

namespace levin::models {
namespace {

namespace fs = std::filesystem;
using formats::Json;
using formats::JsonObject;
using Pool = SentenceModules::Pool;

struct PoolName {
  Pool pool;
  const char* name;
  const char* older_key;
};

// In the order in which the older keys join their results.
constexpr auto kPools = std::to_array<PoolName>({
    {Pool::cls, "cls", "pooling_mode_cls_token"},
    {Pool::max, "max", "pooling_mode_max_tokens"},
    {Pool::mean, "mean", "pooling_mode_mean_tokens"},
    {Pool::mean_sqrt_length, "mean_sqrt_len_tokens", "pooling_mode_mean_sqrt_len_tokens"},
    {Pool::weighted_mean, "weightedmean", "pooling_mode_weightedmean_tokens"},
    {Pool::last, "lasttoken", "pooling_mode_lasttoken"},
});

// In the order of `Similarity`.
constexpr auto kSimilarities = std::to_array<std::string_view>({"cosine", "dot", "euclidean", "manhattan"});

struct NamedActivation {
  std::string_view name;
  double (*of_number)(double);
  Tensor (*of_tensor)(const Tensor&);
};

constexpr auto kActivations = std::to_array<NamedActivation>({
    {"Identity", [](double x) { return x; }, [](const Tensor& x) { return x; }},
    {"Tanh", [](double x) { return std::tanh(x); }, tanh},
    {"ReLU", [](double x) { return std::max(x, 0.0); }, relu},
    {"GELU", [](double x) { return x * std::erfc(-x / std::numbers::sqrt2) / 2; }, gelu},
    {"Sigmoid", [](double x) { return 1 / (1 + std::exp(-x)); }, sigmoid},
    {"SiLU", [](double x) { return x / (1 + std::exp(-x)); }, [](const Tensor& x) { return silu(x); }},
});

// "Tanh" of "torch.nn.modules.activation.Tanh", or else nothing if the class is not of that package.
std::string_view class_in(std::string_view package, std::string_view path) {
  return path.starts_with(package) ? path.substr(path.rfind('.') + 1) : "";
}

std::vector<Pool> pools_of(const JsonObject& config) {
  constexpr const char* kKey = "pooling_mode";
  std::vector<Pool> pools;
  if (!config.has(kKey)) {
    for (const PoolName& known : kPools) {
      if (config.get(known.older_key, false)) pools.push_back(known.pool);
    }
  } else {
    const auto names = config.json()[kKey].is_array() ? config.get<std::vector<std::string>>(kKey)
                                                      : std::vector{config.get<std::string>(kKey)};
    for (const std::string& name : names) {
      const auto* known = std::ranges::find(kPools, name, &PoolName::name);
      if (known == kPools.end()) refuse("{}: Levin does not have the {} '{}'", config.source(), kKey, name);
      pools.push_back(known->pool);
    }
  }
  return pools.empty() ? std::vector{Pool::mean} : pools;
}

void expect_pooled_vector(const JsonObject& config) {
  for (const char* key : {"module_input_name", "module_output_name"}) {
    if (const auto name = config.get<std::string>(key, "sentence_embedding"); name != "sentence_embedding")
      refuse("{}: Levin has this module only on the pooled vector, not with the {} '{:.100}'",
             config.source(), key, name);
  }
}

class ModuleReader {
 public:
  ModuleReader(const fs::path& folder, const std::function<void(const std::string&)>& fetch,
               SentenceModules& modules)
      : folder_(folder), fetch_(fetch), modules_(modules) {}

  bool has(const std::string& file) const {
    if (fetch_) fetch_(file);
    if (!is_present(folder_ / file)) return false;
    modules_.files[file] = read_file(folder_ / file);
    return true;
  }

  void read() {
    modules_.max_length = load_max_length(folder_);
    if (has(kSentenceSettingsFile)) read_model_settings(JsonObject::read(folder_ / kSentenceSettingsFile));
    for (const char* family :
         {"bert", "roberta", "distilbert", "camembert", "albert", "xlm-roberta", "xlnet"}) {
      const std::string file = fmt::format("sentence_{}_config.json", family);
      if (!has(file)) continue;
      read_transformer_module(JsonObject::read(folder_ / file), modules_);
      break;
    }
    const fs::path file = folder_ / kModulesFile;
    const JsonObject list(Json{{"modules", formats::read_json(file)}}, file.string());
    for (const JsonObject& module : list.get<std::vector<JsonObject>>("modules")) read_module(module);
    if (!has_pooling_ && !modules_.is_cross_encoder) refuse("{} lists no Pooling module", list.source());
  }

 private:
  JsonObject object(const std::string& file) const {
    if (!has(file)) refuse("{} lists a module whose {} is missing", (folder_ / kModulesFile).string(), file);
    return JsonObject::read(folder_ / file);
  }

  void read_model_settings(const JsonObject& config) const {
    const auto type = config.get<std::string>("model_type", "SentenceTransformer");
    modules_.is_cross_encoder = type == "CrossEncoder";
    if (type != "SentenceTransformer" && !modules_.is_cross_encoder)
      refuse("{}: Levin does not have the model_type '{:.100}'", config.source(), type);
    modules_.activation = config.get<std::string>("activation_fn", "");
    modules_.kept_width = config.get("truncate_dim", 0);
    // sentence-transformers takes the cosine for a name that it does not know.
    const auto* similarity =
        std::ranges::find(kSimilarities, config.get<std::string>("similarity_fn_name", ""));
    if (similarity != kSimilarities.end())
      modules_.similarity = static_cast<SentenceModules::Similarity>(similarity - kSimilarities.begin());
    if (config.has("prompts")) {
      const auto prompts = config.get<JsonObject>("prompts");
      for (const std::string& name : prompts.keys())
        modules_.prompts[name] = prompts.get<std::string>(name, "");
    }
    if (config.has("default_prompt_name"))
      modules_.prompt =
          config.get<JsonObject>("prompts").get<std::string>(config.get<std::string>("default_prompt_name"));
  }

  void read_module(const JsonObject& module) {
    const auto type = module.get<std::string>("type");
    const auto path = module.get<std::string>("path");
    const std::string file = path + '/' + kConfigFile;
    const std::string_view kind = class_in("sentence_transformers.", type);
    if ((kind == "Transformer" && path.empty()) || kind == "Dropout") return;
    if (modules_.is_cross_encoder) {
      refuse("{}: Levin does not have the module {:.100} in a cross-encoder", module.source(), type);
    } else if (kind == "Normalize") {
      if (hub::is_plain_path(file) && has(file)) expect_pooled_vector(JsonObject::read(folder_ / file));
      modules_.normalizes = true;
    } else if (kind != "Pooling" && kind != "Dense") {
      refuse("{}: Levin does not have the module {:.100}", module.source(), type);
    } else if (!hub::is_plain_path(file)) {
      refuse("{} names '{:.100}', which is not a folder beside it", module.source(), path);
    } else if (kind == "Pooling") {
      const JsonObject config = object(file);
      modules_.pools = pools_of(config);
      modules_.pools_prompt = config.get("include_prompt", true);
      // It starts from the states, whatever the modules before it made of another vector.
      modules_.stages.clear();
      modules_.normalizes = false;
      has_pooling_ = true;
    } else {
      if (std::exchange(modules_.normalizes, false)) modules_.stages.emplace_back();
      modules_.stages.push_back(read_dense(path));
    }
  }

  SentenceModules::Stage read_dense(const std::string& path) const {
    const JsonObject config = object(path + '/' + kConfigFile);
    expect_pooled_vector(config);
    const auto activation = config.get<std::string>("activation_function", "torch.nn.Tanh");
    const auto* known =
        std::ranges::find(kActivations, class_in("torch.", activation), &NamedActivation::name);
    if (known == kActivations.end())
      refuse("{}: Levin does not have the activation_function {:.100}", config.source(), activation);

    const std::string file = path + '/' + kWeightsFile;
    if (!has(file))
      refuse("{} is missing; Levin does not read a dense layer from a pickle", (folder_ / file).string());
    const auto tensors = formats::read_safetensors(folder_ / file).tensors;
    const auto tensor = [&](const std::string& name, const Shape& shape) {
      if (!tensors.contains(name) || tensors.at(name).shape() != shape)
        refuse("{} lacks {} of the shape {}", (folder_ / file).string(), name, to_string(shape));
      return tensors.at(name).cast(DType::f32);
    };
    const Shape shape{config.get<int>("out_features"), config.get<int>("in_features")};
    const bool adds_input = config.get("use_residual", false);
    return {.weight = tensor("linear.weight", shape),
            .bias = config.get("bias", true) ? tensor("linear.bias", {shape[0]}) : Array(),
            .activation = known->of_number,
            .adds_input = adds_input,
            .input_weight = adds_input && shape[0] != shape[1] ? tensor("residual.weight", shape) : Array(),
            .traced_activation = known->of_tensor};
  }

  const fs::path& folder_;
  const std::function<void(const std::string&)>& fetch_;
  SentenceModules& modules_;
  bool has_pooling_ = false;
};

// For `modules` with one pooling, and at most one dense layer that has only a weight. They get the prompts of
// `earlier`. The files have the older spellings, which every version of sentence-transformers reads.
std::shared_ptr<const SentenceModules> with_files(SentenceModules modules, int width,
                                                  const SentenceModules& earlier) {
  Json settings{{"similarity_fn_name", kSimilarities.at(static_cast<int>(modules.similarity))}};
  if (earlier.refusal.empty()) {
    modules.prompt = earlier.prompt;
    modules.prompts = earlier.prompts;
    modules.lower_case = earlier.lower_case;
    const auto file = earlier.files.find(kSentenceSettingsFile);
    const Json config =
        file == earlier.files.end() ? Json() : formats::parse_json(file->second, kSentenceSettingsFile);
    for (const char* key : {"prompts", "default_prompt_name"}) {
      if (config.contains(key)) settings[key] = config[key];
    }
  }
  const auto add = [&](const std::string& file, const Json& value) {
    modules.files[file] = formats::to_text(value, 2) + '\n';
  };
  Json list;
  const auto add_module = [&](const std::string& type) {
    const std::size_t index = list.size();
    std::string path = index == 0 ? "" : fmt::format("{}_{}", index, type);
    list.push_back({{"idx", index},
                    {"name", std::to_string(index)},
                    {"path", path},
                    {"type", "sentence_transformers.models." + type}});
    return path;
  };
  add_module("Transformer");
  Json pooling{{"word_embedding_dimension", width}};
  for (const PoolName& known : kPools) pooling[known.older_key] = known.pool == modules.pools.front();
  add(add_module("Pooling") + '/' + kConfigFile, pooling);
  for (const SentenceModules::Stage& dense : modules.stages) {
    const std::string folder = add_module("Dense") + '/';
    add(folder + kConfigFile, {{"in_features", width},
                               {"out_features", dense.weight.shape()[0]},
                               {"bias", false},
                               {"activation_function", "torch.nn.modules.linear.Identity"}});
    modules.files[folder + kWeightsFile] = formats::to_bytes({.tensors = {{"linear.weight", dense.weight}}});
  }
  if (modules.normalizes) add_module("Normalize");
  add(kModulesFile, list);
  add(kSentenceSettingsFile, settings);
  add("sentence_bert_config.json",
      {{"max_seq_length", modules.max_length}, {"do_lower_case", modules.lower_case}});
  return std::make_shared<SentenceModules>(std::move(modules));
}

}  // namespace

std::shared_ptr<const SentenceModules> SentenceModules::load(
    const fs::path& folder, const std::function<void(const std::string&)>& fetch) {
  auto modules = std::make_shared<SentenceModules>();
  ModuleReader reader(folder, fetch, *modules);
  if (!reader.has(kModulesFile)) {
    if (!hub::may_be_uncached(folder, kModulesFile)) return nullptr;
    modules->are_unknown = true;
    modules->refusal = fmt::format(
        "the cache does not show whether {} has a {}, which would say how its vectors are made. Use the "
        "model "
        "once by that name where the hub can be reached",
        hub::cached_name(folder), kModulesFile);
    return modules;
  }
  try {
    reader.read();
  } catch (const InputError& error) {
    modules->refusal = error.what();
  }
  return modules;
}

std::shared_ptr<const SentenceModules> SentenceModules::for_pooling(Pool pool, int width, int max_length,
                                                                    const SentenceModules& earlier) {
  return with_files({.pools = {pool}, .normalizes = true, .max_length = max_length}, width, earlier);
}

std::shared_ptr<const SentenceModules> SentenceModules::for_student(int width, int max_length,
                                                                    const SentenceModules& teacher,
                                                                    const Array& projection) {
  SentenceModules modules{
      .normalizes = teacher.normalizes, .similarity = teacher.similarity, .max_length = max_length};
  if (projection.size() > 0) {
    const NamedActivation& identity = kActivations.front();
    modules.stages.push_back(
        {.weight = projection, .activation = identity.of_number, .traced_activation = identity.of_tensor});
  }
  return with_files(std::move(modules), width, teacher);
}

std::string SentenceModules::pooling_name() const {
  std::string names;
  for (const Pool pool : pools)
    names.append(names.empty() ? "" : "+").append(std::ranges::find(kPools, pool, &PoolName::pool)->name);
  return names;
}

void SentenceModules::save(const fs::path& folder) const {
  for (const auto& [file, contents] : files) {
    make_folder((folder / file).parent_path());
    write_file(folder / file, contents);
  }
}

}  // namespace levin::models
