// A Hugging Face model folder. The heading names the file that the rest replaces or adds.

#include <array>

#include "fuzz/target.hpp"
#include "levin/models/folder.hpp"

void levin::testing::fuzz(std::string_view input, const TempDir& folder) {
  constexpr std::array kFiles{"config.json",
                              "tokenizer.json",
                              "tokenizer_config.json",
                              "vocab.txt",
                              "special_tokens_map.json",
                              "added_tokens.json",
                              "modules.json",
                              "model.safetensors.index.json"};
  const std::string_view name = take_heading(input);
  if (std::ranges::count(kFiles, name) == 0) return;
  copy_fixture("bert", folder);
  folder.write(name, input);
  if (name == kFiles.back()) std::filesystem::rename(folder / "model.safetensors", folder / "shard");

  const auto model = models::SavedModel::load(folder.path());
  model.tokenizer.decode(model.tokenizer.with_special_tokens().encode("The [MASK] isn't caf\xC3\xA9."));
  model.tokenizer.encode_with_offsets(" Tr\xC3\xA8s  \xE4\xB8\xAD a\xCC\x81 1's\xFF");
  model.save(folder / "again");
}
