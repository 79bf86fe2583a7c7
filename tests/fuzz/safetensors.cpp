// A safetensors file. With the heading "header", the rest is its JSON, and gets the right length in front.

#include "formats/safetensors.hpp"

#include "fuzz/target.hpp"

void levin::testing::fuzz(std::string_view input, const TempDir& folder) {
  const bool is_header = take_heading(input) == "header";
  const std::uint64_t length = input.size();
  const std::string_view prefix(reinterpret_cast<const char*>(&length), sizeof length);
  const auto file = is_header ? std::string(prefix).append(input).append(16, '\1') : std::string(input);

  const auto contents = formats::read_safetensors(folder.write("in", file));
  formats::write_safetensors(folder / "out", contents);
  require(formats::read_safetensors(folder / "out").tensors == contents.tensors);
}
