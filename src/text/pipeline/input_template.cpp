#include "text/pipeline/input_template.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/fail.hpp"
#include "text/pipeline/stages.hpp"

namespace levin::text {
namespace {

using formats::JsonObject;
using Items = std::vector<InputTemplate::Item>;

std::int32_t checked_id(const JsonObject& stage, std::int64_t id, std::int32_t vocabulary_size) {
  if (id < 0 || id >= vocabulary_size) refuse("{}: the id {} is outside the vocabulary", stage.source(), id);
  return static_cast<std::int32_t>(id);
}

// Of a field such as ["[CLS]", 101].
std::int32_t paired_id(const JsonObject& stage, const char* key, std::int32_t vocabulary_size) {
  const formats::Json field = stage.json().value(key, formats::Json());
  if (!field.is_array() || field.size() != 2 || !field[1].is_number_integer())
    refuse("{}: \"{}\" must be a token and its id", stage.source(), key);
  return checked_id(stage, field[1].get<std::int64_t>(), vocabulary_size);
}

Items items_of(const JsonObject& stage, const std::string& key, std::int32_t vocabulary_size) {
  Items items;
  for (const JsonObject& item : stage.get<std::vector<JsonObject>>(key)) {
    const bool is_text = item.has("Sequence");
    const auto fields = item.get<JsonObject>(is_text ? "Sequence" : "SpecialToken");
    const auto name = fields.get<std::string>("id");
    const int type = fields.get("type_id", 0);
    if (is_text) {
      items.push_back({name == "A" ? InputTemplate::kFirst : InputTemplate::kSecond, type});
      continue;
    }
    const auto token = stage.get<JsonObject>("special_tokens").get<JsonObject>(name);
    for (const std::int64_t id : token.get<std::vector<std::int64_t>>("ids"))
      items.push_back({checked_id(stage, id, vocabulary_size), type});
  }
  const auto count = [&](std::int32_t id) { return std::ranges::count(items, id, &InputTemplate::Item::id); };
  if (count(InputTemplate::kFirst) != 1 || count(InputTemplate::kSecond) != (key == "pair" ? 1 : 0))
    refuse("{}: the template \"{}\" must have each text once", stage.source(), key);
  return items;
}

}  // namespace

InputTemplate InputTemplate::of_bert(std::int32_t cls, std::int32_t sep) {
  return {.single = {{cls}, {kFirst}, {sep}}, .pair = {{cls}, {kFirst}, {sep}, {kSecond, 1}, {sep, 1}}};
}

InputTemplate InputTemplate::read(const JsonObject& file, std::int32_t vocabulary_size) {
  InputTemplate result;
  bool has_template = false;
  for (const JsonObject& stage : stages_of(file, "post_processor", "processors")) {
    const auto type = stage.get<std::string>("type");
    if (type == "ByteLevel" || type == "RobertaProcessing") {
      result.trims_offsets = stage.get("trim_offsets", true);
      result.spares_first_space = stage.get("add_prefix_space", true);
    }
    if (type == "ByteLevel") continue;
    if (std::exchange(has_template, true)) refuse_setting(stage, "post_processor", type + " after another");
    if (type == "TemplateProcessing") {
      result.single = items_of(stage, "single", vocabulary_size);
      result.pair = items_of(stage, "pair", vocabulary_size);
    } else if (type == "BertProcessing" || type == "RobertaProcessing") {
      const std::int32_t cls = paired_id(stage, "cls", vocabulary_size);
      const std::int32_t sep = paired_id(stage, "sep", vocabulary_size);
      const InputTemplate bert = of_bert(cls, sep);
      result.single = bert.single;
      result.pair =
          type == "BertProcessing" ? bert.pair : Items{{cls}, {kFirst}, {sep}, {sep}, {kSecond}, {sep}};
    } else {
      refuse_setting(stage, "post_processor", type);
    }
  }
  return result;
}

formats::Json InputTemplate::to_json(const Vocabulary& vocabulary) const {
  using formats::Json;
  Json stage{{"type", "TemplateProcessing"}, {"special_tokens", Json::object()}};
  for (const auto& [key, items] : {std::pair("single", &single), std::pair("pair", &pair)}) {
    for (const auto& [id, type] : *items) {
      const std::string name = id >= 0 ? vocabulary.token(id) : (id == kFirst ? "A" : "B");
      stage[key].emplace_back()[id >= 0 ? "SpecialToken" : "Sequence"] = {{"id", name}, {"type_id", type}};
      if (id < 0) continue;
      stage["special_tokens"][name] = {
          {"id", name}, {"ids", Json::array({id})}, {"tokens", Json::array({name})}};
    }
  }
  if (!trims_offsets) return stage;
  const Json trimming{
      {"type", "ByteLevel"}, {"trim_offsets", true}, {"add_prefix_space", spares_first_space}};
  return {{"type", "Sequence"}, {"processors", Json::array({trimming, stage})}};
}

ModelInput InputTemplate::fill(std::span<const std::int32_t> first,
                               std::optional<std::span<const std::int32_t>> second) const {
  ModelInput input;
  input.ids.reserve(first.size() + (second ? second->size() : 0) + overhead(second.has_value()));
  input.types.reserve(input.ids.capacity());
  for (const Item& item : second ? pair : single) {
    const std::span ids =
        item.id >= 0 ? std::span(&item.id, 1) : (item.id == kSecond && second ? *second : first);
    input.ids.insert(input.ids.end(), ids.begin(), ids.end());
    input.types.resize(input.ids.size(), item.type);
  }
  return input;
}

}  // namespace levin::text
