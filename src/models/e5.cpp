// E5 (Wang and others, 2022) was trained with a prefix before each text, and only its model card says so.

#include <algorithm>

#include "core/files.hpp"
#include "formats/json.hpp"
#include "hub/cache.hpp"
#include "models/folder_files.hpp"
#include "models/sentence_modules.hpp"

namespace levin::models {
namespace {

bool is_e5_name(const std::filesystem::path& name_or_path) {
  std::string name = (name_or_path / "").parent_path().filename();
  if (name.starts_with("multilingual-")) name.erase(0, name.find('-') + 1);
  for (const std::string_view version : {"-v2", "-unsupervised"}) {
    if (name.ends_with(version)) name.resize(name.size() - version.size());
  }
  return name == "e5-small" || name == "e5-base" || name == "e5-large";
}

}  // namespace

bool holds_e5(const std::filesystem::path& folder) {
  constexpr std::string_view kAdvice = R"(Each input text should start with "query: " or "passage: ")";
  const std::filesystem::path card = folder / "README.md";
  const auto source = formats::JsonObject::read(folder / kConfigFile).get<std::string>("_name_or_path", "");
  return is_e5_name(hub::cached_name(folder)) || is_e5_name(folder) || is_e5_name(source) ||
         (is_present(card) && read_file(card).find(kAdvice) != std::string::npos);
}

// A head was trained on texts with whatever prefix its maker chose.
std::string undeclared_prompt(const SavedModel& model) {
  const auto has_text = [](const auto& prompt) { return !prompt.second.empty(); };
  const bool is_declared = model.modules && std::ranges::any_of(model.modules->prompts, has_text);
  const bool has_head = model.head.architecture.find("For") != std::string::npos;
  return model.is_e5 && !is_declared && !has_head && !text::has_prefix(model.tokenizer) ? "query: " : "";
}

}  // namespace levin::models
