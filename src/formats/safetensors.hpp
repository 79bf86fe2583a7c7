#pragma once

#include <filesystem>
#include <map>
#include <span>
#include <string>

#include "levin/array.hpp"

namespace levin::formats {

struct Safetensors {
  std::map<std::string, Array> tensors;
  std::map<std::string, std::string> metadata;
};

/// With `mapped`, aligned `f32` tensors stay in the file, as core/mapped_array.hpp has it.
enum class Loading : std::uint8_t { copied, mapped };

/// F16 and F64 come back as `f32`, and other integers as `i32`. A damaged file is an `InputError`.
Safetensors read_safetensors(const std::filesystem::path& path, Loading loading = Loading::copied);

/// Writes atomically, and for nobody who cannot read the `sources`. The same contents give the same bytes.
void write_safetensors(const std::filesystem::path& path, const Safetensors& contents,
                       std::span<const std::filesystem::path> sources = {});

/// The bytes of that file.
std::string to_bytes(const Safetensors& contents);

}  // namespace levin::formats
