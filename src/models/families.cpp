#include <fmt/format.h>
#include <fmt/ranges.h>

#include <span>

#include "core/fail.hpp"
#include "models/family.hpp"

namespace levin::models {

Family bert_family();
Family distilbert_family();
Family electra_family();
Family modernbert_family();
Family mpnet_family();
Family roberta_family(std::string_view model_type, std::string_view class_prefix);
Family static_family();

namespace {

std::span<const Family> families() {
  static const std::vector<Family> all{
      bert_family(),
      roberta_family("roberta", "Roberta"),
      roberta_family("xlm-roberta", "XLMRoberta"),
      roberta_family("camembert", "Camembert"),
      distilbert_family(),
      mpnet_family(),
      electra_family(),
      modernbert_family(),
      static_family(),
  };
  return all;
}

const Family& family_named(std::string_view model_type, const std::string& model) {
  std::vector<std::string_view> known;
  for (const Family& family : families()) {
    if (family.model_type == model_type) return family;
    known.push_back(family.model_type);
  }
  refuse("{} has the model_type '{}', and Levin runs only {}", model, model_type, fmt::join(known, ", "));
}

}  // namespace

const Family& family_of(const Config& config) { return family_named(config.model_type, "the model"); }

// The oldest files name no type, and are BERT's.
const Family& family_in(const formats::JsonObject& config_file, const std::string& model) {
  const Family& family = family_named(config_file.get("model_type", std::string(Config().model_type)), model);
  const auto classes = config_file.get<std::vector<std::string>>("architectures", {});
  if (!config_file.has("model_type") && !classes.empty() && !classes.front().starts_with(family.class_prefix))
    refuse("{} describes a {}, but has no model_type", model, classes.front());
  return family;
}

}  // namespace levin::models
