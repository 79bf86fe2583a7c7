#include "formats/safetensors.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <nlohmann/json.hpp>

#include "core/atomic_file.hpp"
#include "core/fail.hpp"
#include "core/mapped_array.hpp"
#include "core/numbers.hpp"
#include "formats/json.hpp"
#include "formats/little_endian.hpp"

namespace levin::formats {
namespace {

constexpr std::size_t kLengthBytes = sizeof(std::uint64_t);
constexpr const char* kMetadataKey = "__metadata__";

/// Fills an array from its stored bytes. False if a value does not fit.
using Decoder = bool (*)(std::string_view stored, Array& array);

bool copy(std::string_view stored, Array& array) {
  std::copy_n(std::as_bytes(std::span(stored)).data(), stored.size(), array.mutable_bytes().data());
  return true;
}

template <class Stored, class Value>
bool convert(std::string_view stored, Array& array) {
  const char* next = stored.data();
  for (Value& value : array.mutable_values<Value>()) {
    const auto number = load<Stored>(next);
    if constexpr (std::is_same_v<Value, std::int32_t>) {
      if (!std::in_range<Value>(number)) return false;
    }
    value = static_cast<Value>(+number);
    next += sizeof(Stored);
  }
  return true;
}

bool widen_f16(std::string_view stored, Array& array) {
  const std::span values = array.mutable_values<float>();
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = from_f16(load<std::uint16_t>(&stored[2 * i]));
  return true;
}

struct StoredType {
  std::string_view name;
  std::int64_t bytes;
  DType dtype;
  Decoder decode;
};

// An array is written as the first type that has its dtype.
constexpr auto kTypes = std::to_array<StoredType>({
    {"F32", 4, DType::f32, copy},
    {"BF16", 2, DType::bf16, copy},
    {"I32", 4, DType::i32, copy},
    {"U32", 4, DType::u32, copy},
    {"BOOL", 1, DType::boolean, convert<std::uint8_t, bool>},
    {"F16", 2, DType::f32, widen_f16},
    {"F16", 2, DType::f16, copy},  // Only for writing: a name is read as its first type.
    {"F64", 8, DType::f32, convert<double, float>},
    {"I64", 8, DType::i32, convert<std::int64_t, std::int32_t>},
    {"U64", 8, DType::i32, convert<std::uint64_t, std::int32_t>},
    {"I16", 2, DType::i32, convert<std::int16_t, std::int32_t>},
    {"U16", 2, DType::i32, convert<std::uint16_t, std::int32_t>},
    {"I8", 1, DType::i32, convert<std::int8_t, std::int32_t>},
    {"U8", 1, DType::i32, convert<std::uint8_t, std::int32_t>},
});

constexpr std::size_t kMaxAxes = 32;

struct Entry {
  std::string name;
  const StoredType* type;
  Shape shape;
  std::int64_t begin;
  std::int64_t end;
};

/// Negative if a size is, or if the product overflows.
std::int64_t stored_bytes(const Shape& shape, std::int64_t element_bytes) {
  std::int64_t bytes = element_bytes;
  for (const std::int64_t size : shape) {
    if (size < 0 || __builtin_mul_overflow(bytes, size, &bytes)) return -1;
  }
  return bytes;
}

Entry parse_entry(const JsonObject& header, const std::string& name) {
  const auto fields = header.get<JsonObject>(name);
  const auto type_name = fields.get<std::string>("dtype");
  const auto* type = std::ranges::find(kTypes, type_name, &StoredType::name);
  if (type == kTypes.end()) refuse("{}: the type {} is not supported", fields.source(), type_name);

  auto shape = fields.get<Shape>("shape");
  if (shape.size() > kMaxAxes) refuse("{}: the shape has more than {} axes", fields.source(), kMaxAxes);
  const auto offsets = fields.get<std::vector<std::int64_t>>("data_offsets");
  const bool ordered = offsets.size() == 2 && 0 <= offsets[0] && offsets[0] <= offsets[1];
  if (!ordered || offsets[1] - offsets[0] != stored_bytes(shape, type->bytes)) {
    refuse("{}: the offsets do not fit {} of shape {}; the file is damaged", fields.source(), type_name,
           to_string(shape));
  }
  return {name, type, std::move(shape), offsets[0], offsets[1]};
}

// Tensors must tile the data exactly. That also bounds the memory that a file can ask for by its size.
void check_layout(std::vector<Entry>& entries, std::int64_t data_bytes, const std::string& file) {
  std::ranges::sort(entries, {}, [](const Entry& entry) { return std::pair(entry.begin, entry.end); });
  std::int64_t covered = 0;
  for (const Entry& entry : entries) {
    if (entry.begin != covered) refuse("{} is damaged: \"{}\" overlaps or leaves a gap", file, entry.name);
    covered = entry.end;
  }
  if (covered != data_bytes) {
    refuse("{} is {}: it has {} bytes of tensors, and its header describes {}", file,
           covered > data_bytes ? "cut short" : "damaged", data_bytes, covered);
  }
}

std::size_t header_length(std::string_view bytes, const std::string& file) {
  if (bytes.starts_with("version https://git-lfs")) {
    refuse("{} is a Git LFS pointer, not the weights; run `git lfs pull` in its folder", file);
  }
  if (bytes.size() <= kLengthBytes || bytes[kLengthBytes] != '{')
    refuse("{} is not a safetensors file", file);
  const auto length = load<std::uint64_t>(bytes.data());
  if (length > bytes.size() - kLengthBytes) {
    refuse("{} is cut short or damaged: its header of {} bytes is longer than the file", file, length);
  }
  return length;
}

}  // namespace

Safetensors read_safetensors(const std::filesystem::path& path, Loading loading) {
  const MappedFile mapping(
      path, loading == Loading::mapped ? MappedFile::Notice::writes : MappedFile::Notice::cuts);
  const std::string file = path.string();
  const std::size_t length = header_length(mapping.text(), file);
  const auto header = JsonObject::parse(mapping.text().substr(kLengthBytes, length), "the header of " + file);
  const std::string_view data = mapping.text().substr(kLengthBytes + length);

  Safetensors contents;
  std::vector<Entry> entries;
  for (const std::string& name : header.keys()) {
    if (name != kMetadataKey) entries.push_back(parse_entry(header, name));
  }
  if (header.has(kMetadataKey)) {
    const auto metadata = header.get<JsonObject>(kMetadataKey);
    for (const std::string& key : metadata.keys()) contents.metadata[key] = metadata.get<std::string>(key);
  }
  check_layout(entries, std::ssize(data), file);
  for (Entry& entry : entries) {
    const std::string_view stored = data.substr(entry.begin, entry.end - entry.begin);
    if (loading == Loading::mapped && entry.type->name == "F32" &&
        reinterpret_cast<std::uintptr_t>(stored.data()) % sizeof(float) == 0) {
      contents.tensors[entry.name] =
          map_array(mapping, std::as_bytes(std::span(stored)), DType::f32, std::move(entry.shape));
      continue;
    }
    Array array(entry.type->dtype, std::move(entry.shape));
    if (!entry.type->decode(stored, array)) {
      refuse("{}: \"{}\" holds a value that does not fit in 32 bits", file, entry.name);
    }
    contents.tensors.emplace(std::move(entry.name), std::move(array));
  }
  mapping.expect_whole();
  return contents;
}

namespace {

void serialize(const Safetensors& contents, const std::function<void(std::span<const std::byte>)>& write) {
  // Wider types go first, so that each tensor is aligned for readers that map the file.
  std::vector<std::pair<std::string, Array>> tensors(contents.tensors.begin(), contents.tensors.end());
  std::ranges::stable_sort(tensors, std::greater(),
                           [](const auto& named) { return size_of(named.second.dtype()); });

  Json header = Json::object();
  if (!contents.metadata.empty()) header[kMetadataKey] = contents.metadata;
  std::size_t offset = 0;
  for (const auto& [name, array] : tensors) {
    if (name == kMetadataKey) refuse("a tensor cannot be named {}", name);
    const std::size_t end = offset + array.bytes().size();
    header[name] = {{"dtype", std::ranges::find(kTypes, array.dtype(), &StoredType::dtype)->name},
                    {"shape", array.shape()},
                    {"data_offsets", {offset, end}}};
    offset = end;
  }
  std::string text = to_text(header);
  text.resize(round_up(std::ssize(text), kLengthBytes), ' ');
  std::string length;
  append<std::uint64_t>(length, text.size());

  text.insert(0, length);
  write(std::as_bytes(std::span(text)));
  for (const auto& named : tensors) {
    write(named.second.bytes());
    expect_whole(named.second);
  }
}

}  // namespace

void write_safetensors(const std::filesystem::path& path, const Safetensors& contents,
                       std::span<const std::filesystem::path> sources) {
  AtomicFile file(path);
  file.limit_access(sources);
  serialize(contents, [&](std::span<const std::byte> bytes) { file.write(bytes); });
  file.commit();
}

std::string to_bytes(const Safetensors& contents) {
  std::string all;
  serialize(contents, [&](std::span<const std::byte> bytes) {
    all.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  });
  return all;
}

}  // namespace levin::formats
