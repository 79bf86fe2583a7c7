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
#include "models/folder_files.hpp"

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

using Function = double (*)(double);

constexpr auto kActivations = std::to_array<std::pair<std::string_view, Function>>({
    {"Identity", [](double x) { return x; }},
    {"Tanh", [](double x) { return std::tanh(x); }},
    {"ReLU", [](double x) { return std::max(x, 0.0); }},
    {"GELU", [](double x) { return x * std::erfc(-x / std::numbers::sqrt2) / 2; }},
    {"Sigmoid", [](double x) { return 1 / (1 + std::exp(-x)); }},
    {"SiLU", [](double x) { return x / (1 + std::exp(-x)); }},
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

  void read() const {
    read_encoder_settings();
    read_prompt();
    const fs::path file = folder_ / kModulesFile;
    const JsonObject list(Json{{"modules", formats::read_json(file)}}, file.string());
    for (const JsonObject& module : list.get<std::vector<JsonObject>>("modules")) read_module(module);
  }

 private:
  JsonObject object(const std::string& file) const {
    if (!has(file)) refuse("{} lists a module whose {} is missing", (folder_ / kModulesFile).string(), file);
    return JsonObject::read(folder_ / file);
  }

  // Newer folders keep the length with the tokenizer, which has a huge number for no limit.
  void read_encoder_settings() const {
    const fs::path settings = folder_ / text::kSettingsFile;
    const double limit = is_present(settings) ? JsonObject::read(settings).get("model_max_length", 0.0) : 0;
    if (limit > 0 && limit <= kMostPositions) modules_.max_length = static_cast<int>(limit);
    for (const char* family : {"bert", "roberta", "distilbert", "camembert", "xlm-roberta"}) {
      const std::string file = fmt::format("sentence_{}_config.json", family);
      if (!has(file)) continue;
      const JsonObject config = JsonObject::read(folder_ / file);
      modules_.max_length = config.get("max_seq_length", modules_.max_length);
      modules_.lower_case = config.get("do_lower_case", false);
      return;
    }
  }

  void read_prompt() const {
    if (!has(kSentenceSettingsFile)) return;
    const JsonObject config = JsonObject::read(folder_ / kSentenceSettingsFile);
    modules_.kept_width = config.get("truncate_dim", 0);
    if (config.has("prompts")) {
      const auto prompts = config.get<JsonObject>("prompts");
      for (const std::string& name : prompts.keys())
        modules_.prompts[name] = prompts.get<std::string>(name, "");
    }
    if (config.has("default_prompt_name"))
      modules_.prompt =
          config.get<JsonObject>("prompts").get<std::string>(config.get<std::string>("default_prompt_name"));
  }

  void read_module(const JsonObject& module) const {
    const auto type = module.get<std::string>("type");
    const auto path = module.get<std::string>("path");
    const std::string_view kind = class_in("sentence_transformers.", type);
    if ((kind == "Transformer" && path.empty()) || kind == "Dropout") return;
    if (kind == "Normalize") {
      modules_.normalizes = true;
    } else if (kind != "Pooling" && kind != "Dense") {
      refuse("{}: Levin does not have the module {:.100}", module.source(), type);
    } else if (!hub::is_plain_path(path + '/' + kConfigFile)) {
      refuse("{} names '{:.100}', which is not a folder beside it", module.source(), path);
    } else if (kind == "Pooling") {
      const JsonObject config = object(path + '/' + kConfigFile);
      modules_.pools = pools_of(config);
      modules_.pools_prompt = config.get("include_prompt", true);
    } else {
      if (std::exchange(modules_.normalizes, false)) modules_.stages.emplace_back();
      modules_.stages.push_back(read_dense(path));
    }
  }

  SentenceModules::Stage read_dense(const std::string& path) const {
    const JsonObject config = object(path + '/' + kConfigFile);
    for (const char* key : {"module_input_name", "module_output_name"}) {
      if (config.get<std::string>(key, "sentence_embedding") != "sentence_embedding")
        refuse("{}: Levin has dense layers only on the pooled vector, not on another {}", config.source(),
               key);
    }
    const auto activation = config.get<std::string>("activation_function", "torch.nn.Tanh");
    const auto* known = std::ranges::find(kActivations, class_in("torch.", activation),
                                          &std::pair<std::string_view, Function>::first);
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
            .activation = known->second,
            .adds_input = adds_input,
            .input_weight = adds_input && shape[0] != shape[1] ? tensor("residual.weight", shape) : Array()};
  }

  const fs::path& folder_;
  const std::function<void(const std::string&)>& fetch_;
  SentenceModules& modules_;
};

}  // namespace

std::shared_ptr<const SentenceModules> SentenceModules::load(
    const fs::path& folder, const std::function<void(const std::string&)>& fetch) {
  auto modules = std::make_shared<SentenceModules>();
  const ModuleReader reader(folder, fetch, *modules);
  if (!reader.has(kModulesFile)) return nullptr;
  try {
    reader.read();
  } catch (const InputError& error) {
    modules->refusal = error.what();
  }
  return modules;
}

// In the older spellings, which every version of sentence-transformers reads.
std::shared_ptr<const SentenceModules> SentenceModules::for_pooling(Pool pool, int width, int max_length,
                                                                    const SentenceModules& earlier) {
  auto modules = std::make_shared<SentenceModules>(
      SentenceModules{.pools = {pool}, .normalizes = true, .max_length = max_length});
  Json prompts{{"similarity_fn_name", "cosine"}};
  if (earlier.refusal.empty()) {
    modules->prompt = earlier.prompt;
    modules->prompts = earlier.prompts;
    modules->lower_case = earlier.lower_case;
    const auto file = earlier.files.find(kSentenceSettingsFile);
    const Json config =
        file == earlier.files.end() ? Json() : formats::parse_json(file->second, kSentenceSettingsFile);
    for (const char* key : {"prompts", "default_prompt_name"}) {
      if (config.contains(key)) prompts[key] = config[key];
    }
  }
  Json list;
  for (const std::string type : {"Transformer", "Pooling", "Normalize"}) {
    const std::size_t index = list.size();
    list.push_back({{"idx", index},
                    {"name", std::to_string(index)},
                    {"path", index == 0 ? "" : fmt::format("{}_{}", index, type)},
                    {"type", "sentence_transformers.models." + type}});
  }
  Json pooling{{"word_embedding_dimension", width}};
  for (const PoolName& known : kPools) pooling[known.older_key] = known.pool == pool;

  const auto add = [&](const char* file, const Json& value) {
    modules->files[file] = formats::to_text(value, 2) + '\n';
  };
  add(kModulesFile, list);
  add(kSentenceSettingsFile, prompts);
  add("1_Pooling/config.json", pooling);
  add("sentence_bert_config.json", {{"max_seq_length", max_length}, {"do_lower_case", modules->lower_case}});
  return modules;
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
