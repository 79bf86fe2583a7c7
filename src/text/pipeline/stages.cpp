#include "text/pipeline/stages.hpp"

#include "core/fail.hpp"

namespace levin::text {
namespace {

using formats::JsonObject;

void flatten(const JsonObject& stage, const std::string& members, std::vector<JsonObject>& stages) {
  constexpr std::size_t kMostStages = 32;
  if (stage.get<std::string>("type") != "Sequence") {
    if (stages.size() == kMostStages) refuse("{}: there are over {} stages", stage.source(), kMostStages);
    return stages.push_back(stage);
  }
  for (const JsonObject& member : stage.get<std::vector<JsonObject>>(members))
    flatten(member, members, stages);
}

}  // namespace

std::vector<JsonObject> stages_of(const JsonObject& file, const std::string& key,
                                  const std::string& members) {
  std::vector<JsonObject> stages;
  if (file.has(key)) flatten(file.get<JsonObject>(key), members, stages);
  return stages;
}

void refuse_setting(const JsonObject& stage, std::string_view setting, std::string_view value) {
  refuse("{}: Levin does not have the {} '{:.100}', and would not cut text as this tokenizer does",
         stage.source(), setting, value);
}

}  // namespace levin::text
