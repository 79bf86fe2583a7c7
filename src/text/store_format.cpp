#include "text/store_format.hpp"

#include <charconv>
#include <nlohmann/json.hpp>
#include <system_error>

#include "core/checksum.hpp"
#include "core/fail.hpp"
#include "formats/byte_source.hpp"
#include "formats/json.hpp"

namespace levin::text {
namespace {

using formats::Json;
using formats::JsonObject;

std::uint64_t get_hash(const JsonObject& object, const std::string& key) {
  const auto digits = object.get<std::string>(key);
  std::uint64_t value = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), value, 16);
  return value;
}

std::int64_t get_count(const JsonObject& object, const std::string& key) {
  const auto count = object.get<std::int64_t>(key);
  if (!std::in_range<std::uint32_t>(count)) refuse("\"{}\" is out of range", key);
  return count;
}

Json to_json(const Manifest& manifest) {
  Json json = {{"format", "levin-token-store"},
               {"version", manifest.tokenizer_fingerprint ? 2 : 1},
               {"source", to_hex(manifest.source)},
               {"vocabulary_fingerprint", to_hex(manifest.vocabulary_fingerprint)},
               {"cased", manifest.tokenizer_options.cased},
               {"strip_accents", manifest.tokenizer_options.strips_accents()},
               {"split_chinese", manifest.tokenizer_options.split_chinese},
               {"forms", Json::array()},
               {"skipped_lines", manifest.skipped_lines},
               {"shards", Json::array()}};
  if (manifest.tokenizer_fingerprint) json["tokenizer_fingerprint"] = to_hex(*manifest.tokenizer_fingerprint);
  for (const CorpusForm form : manifest.forms) json["forms"].push_back(to_string(form));
  for (const ShardRecord& shard : manifest.shards) {
    json["shards"].push_back({{"tokens", shard.tokens},
                              {"sentences", shard.sentences},
                              {"documents", shard.documents},
                              {"checksum", to_hex(shard.checksum)},
                              {"chunks_done", shard.chunks_done},
                              {"fingerprint", to_hex(shard.fingerprint)},
                              {"starts_document", shard.starts_document}});
  }
  json["checksum"] = to_hex(checksum(formats::to_text(json)));
  return json;
}

Manifest from_json(const JsonObject& json) {
  Manifest manifest{.source = get_hash(json, "source"),
                    .vocabulary_fingerprint = get_hash(json, "vocabulary_fingerprint"),
                    .tokenizer_options = {.cased = json.get<bool>("cased"),
                                          .strip_accents = json.get<bool>("strip_accents"),
                                          .split_chinese = json.get<bool>("split_chinese")},
                    .skipped_lines = json.get<std::int64_t>("skipped_lines")};
  if (json.has("tokenizer_fingerprint"))
    manifest.tokenizer_fingerprint = get_hash(json, "tokenizer_fingerprint");
  for (const std::string& name : json.get<std::vector<std::string>>("forms")) {
    manifest.forms.push_back(parse_corpus_form(name));
  }
  for (const JsonObject& shard : json.get<std::vector<JsonObject>>("shards")) {
    manifest.shards.push_back({.tokens = get_count(shard, "tokens"),
                               .sentences = get_count(shard, "sentences"),
                               .documents = get_count(shard, "documents"),
                               .checksum = get_hash(shard, "checksum"),
                               .chunks_done = get_count(shard, "chunks_done"),
                               .fingerprint = get_hash(shard, "fingerprint"),
                               .starts_document = shard.get<bool>("starts_document")});
  }
  if (to_json(manifest) != json.json()) refuse("its checksum is wrong");
  if (manifest.shards.empty()) refuse("it lists no shard");
  return manifest;
}

}  // namespace

DamagedStore::DamagedStore(const std::filesystem::path& file, std::string_view fault)
    : InputError(
          fmt::format("the token store's file {} is damaged ({}); run `levin prepare` again to mend it",
                      file.string(), fault)) {}

Manifest Manifest::read(const std::filesystem::path& file) {
  int version = 0;
  try {
    const auto json = JsonObject::read(file);
    version = json.get<int>("version");
    if (version <= kStoreVersion) return from_json(json);
  } catch (const InputError& error) {
    throw DamagedStore(file, error.what());
  }
  refuse("{} is a token store of format version {}, and this Levin reads up to version {}; upgrade Levin",
         file.parent_path().string(), version, kStoreVersion);
}

void Manifest::write(const std::filesystem::path& file) const { formats::write_json(file, to_json(*this)); }

std::string Manifest::shard_name(std::size_t index) const {
  return fmt::format("{}-{:05}.tokens", to_hex(source), index);
}

bool is_manifest(const std::filesystem::path& file) {
  return file.filename() == kManifestName || file.filename() == kUnfinishedManifestName;
}

bool is_shard(const std::filesystem::path& file) {
  const std::string stem = file.stem().string();
  return file.extension() == ".tokens" && stem.find_first_not_of("0123456789abcdef") == 16 && stem[16] == '-';
}

std::uint64_t checksum_of_file(const std::filesystem::path& file) {
  const auto source = formats::open_bytes(file);
  Checksum sum;
  while (!source->peek().empty()) sum.add(source->read());
  return sum.value();
}

bool is_intact(const std::filesystem::path& file, const ShardRecord& record) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(file, ignored) && checksum_of_file(file) == record.checksum;
}

}  // namespace levin::text
