#include "tasks/driver/decisions.hpp"

#include <map>

namespace levin::tasks::decision {

// These values are part of the format. They stay as they are when a recipe changes.
Settings of_older_run(const Settings& stored) {
  const auto text = [&](const char* key) {
    const auto found = stored.find(key);
    const std::string* value = found == stored.end() ? nullptr : std::get_if<std::string>(&found->second);
    return value != nullptr ? *value : "";
  };
  const std::map<std::string, double> head_rates{
      {"multi-label", 30}, {"tagging", 30}, {"question-answering", 10}, {"embedding", 1}};
  const std::string task = text("--task");
  // GLUE's tasks, and any table in release 0.1.
  const bool is_published = !head_rates.contains(task) && text(kRecipe) != "adaptive";
  return {{"--recipe", "classic"},
          {"--always-mask", false},
          {"--prompt", ""},
          {kRecipe, "published"},
          {kPlainTokenizer, !stored.contains(kTokenizer)},
          {kSpecialTokens, false},
          {kWholeFile, false},
          {kLabelOrder, ""},
          {kValueLabels, false},
          {kWindows, false},
          {kWordEmbeddings, kAllRows},
          {kFrozenWords, is_published ? kNoWidth : 128},
          {kMeanHead, !is_published},
          {kHeadRate, head_rates.contains(task) ? head_rates.at(task) : 5},
          {kLeastValidations, std::int64_t{is_published ? 0 : 4}},
          {kCalibration, !is_published},
          {kRefit, false},
          {kRefitContinues, false},
          {kClassNames, false},
          {kProbeScale, 1.0},
          {kCrossValidation, false},
          {"--frozen-layers", std::int64_t{0}},
          {kUnseenRows, false},
          {kVocabularySuits, false},
          {kHeldOutShare, 0.0},
          {kKeepsBest, false},
          {kInitializerRange, 0.02}};
}

}  // namespace levin::tasks::decision
