#include "formats/tfrecord.hpp"

#include <array>
#include <bit>

#include "core/fail.hpp"
#include "core/memory.hpp"
#include "formats/little_endian.hpp"
#include "formats/protobuf.hpp"

namespace levin::formats {
namespace {

constexpr std::size_t kLengthBytes = 8;
constexpr std::size_t kChecksumBytes = 4;
constexpr std::size_t kHeadBytes = kLengthBytes + kChecksumBytes;
constexpr std::int64_t kMaxRecordBytes = 16 << 20;

// Field numbers. Example, Features and the lists each have just `kContents`.
constexpr int kContents = 1;
constexpr int kEntryKey = 1;
constexpr int kEntryValue = 2;
constexpr int kFloatList = 2;
constexpr int kIntegerList = 3;

// Table k holds the CRC-32C of a byte followed by k zeros, so eight bytes can be taken at once.
constexpr auto kCrcTables = [] {
  std::array<std::array<std::uint32_t, 256>, 8> tables{};
  for (std::uint32_t byte = 0; byte < 256; ++byte) {
    std::uint32_t crc = byte;
    for (auto& table : tables) {
      for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1U) ^ ((crc & 1U) * 0x82f63b78U);
      table[byte] = crc;
    }
  }
  return tables;
}();

std::uint32_t masked_crc32c(std::string_view bytes) {
  std::uint32_t crc = ~0U;
  for (; bytes.size() >= 8; bytes.remove_prefix(8)) {
    const std::uint64_t word = load<std::uint64_t>(bytes.data()) ^ crc;
    crc = 0;
    for (unsigned i = 0; i < 8; ++i) crc ^= kCrcTables[7 - i][(word >> (8 * i)) & 0xffU];
  }
  for (const char byte : bytes)
    crc = (crc >> 8U) ^ kCrcTables[0][(crc ^ static_cast<std::uint8_t>(byte)) & 0xffU];
  return std::rotr(~crc, 15) + 0xa282ead8U;
}

bool checksum_follows(std::string_view bytes, std::size_t size) {
  return masked_crc32c(bytes.substr(0, size)) == load<std::uint32_t>(&bytes[size]);
}

void add_feature(ProtoWriter& features, const std::string& name, int kind, const ProtoWriter& list) {
  const ProtoWriter feature = ProtoWriter().add_message(kind, list);
  features.add_message(kContents, ProtoWriter().add_bytes(kEntryKey, name).add_message(kEntryValue, feature));
}

template <class Visit>
void for_each_field(std::string_view message, std::uint64_t number, const Visit& visit) {
  ProtoReader reader(message);
  while (const auto field = reader.next()) {
    if (field->number == number) visit(field->bytes);
  }
}

// A list's numbers come packed in one field or one to a field; either way, a field is a run of them.
void take_values(std::string_view bytes, std::vector<std::int64_t>& values) {
  while (!bytes.empty()) values.push_back(static_cast<std::int64_t>(take_varint(bytes)));
}

void take_values(std::string_view bytes, std::vector<float>& values) {
  if (bytes.size() % sizeof(float) != 0) refuse("a list of floats is cut short");
  for (std::size_t i = 0; i < bytes.size(); i += sizeof(float)) values.push_back(load<float>(&bytes[i]));
}

void decode_feature(std::string_view entry, TfExample& example) {
  std::string name;
  std::string_view feature;
  for_each_field(entry, kEntryKey, [&](std::string_view bytes) { name = bytes; });
  for_each_field(entry, kEntryValue, [&](std::string_view bytes) { feature = bytes; });
  const auto decode_list = [&](int kind, auto& lists) {
    for_each_field(feature, kind, [&](std::string_view list) {
      auto& values = lists[name];
      for_each_field(list, kContents, [&](std::string_view bytes) { take_values(bytes, values); });
    });
  };
  decode_list(kFloatList, example.floats);
  decode_list(kIntegerList, example.integers);
}

}  // namespace

std::string frame_record(std::string_view payload) {
  std::string record;
  record.reserve(kHeadBytes + payload.size() + kChecksumBytes);
  append<std::uint64_t>(record, payload.size());
  append(record, masked_crc32c(record));
  record += payload;
  append(record, masked_crc32c(payload));
  return record;
}

std::optional<std::string_view> TfRecordReader::next(Position& position) const {
  std::string_view rest = file_.text().substr(position.offset);
  if (rest.empty()) return std::nullopt;
  file_.expect_whole();
  if (rest.size() < kHeadBytes + kChecksumBytes)
    refuse("{}: the file is cut short", describe(position.index));
  if (!checksum_follows(rest, kLengthBytes)) {
    refuse("{}: the length has a bad checksum; the file is damaged, compressed, or not a TFRecord file",
           describe(position.index));
  }
  const auto size = load<std::uint64_t>(rest.data());
  rest.remove_prefix(kHeadBytes);
  if (size > kMaxRecordBytes)
    refuse("{} is larger than the limit of {}", describe(position.index), format_bytes(kMaxRecordBytes));
  if (size > rest.size() - kChecksumBytes) refuse("{}: the file is cut short", describe(position.index));
  if (!checksum_follows(rest, size))
    refuse("{}: bad checksum; the file is damaged", describe(position.index));
  position = {position.offset + kHeadBytes + size + kChecksumBytes, position.index + 1};
  return rest.substr(0, size);
}

std::string TfRecordReader::describe(std::int64_t index) const {
  return fmt::format("{}, record {}", name_, index + 1);
}

std::string encode_example(const TfExample& example) {
  ProtoWriter features;
  for (const auto& [name, values] : example.integers) {
    add_feature(features, name, kIntegerList, ProtoWriter().add_packed(kContents, values));
  }
  for (const auto& [name, values] : example.floats) {
    add_feature(features, name, kFloatList, ProtoWriter().add_packed(kContents, values));
  }
  return ProtoWriter().add_message(kContents, features).bytes();
}

TfExample decode_example(std::string_view payload, std::string_view source) {
  TfExample example;
  try {
    for_each_field(payload, kContents, [&](std::string_view features) {
      for_each_field(features, kContents, [&](std::string_view entry) { decode_feature(entry, example); });
    });
  } catch (const InputError& error) {
    refuse("{} is not a tf.train.Example: {}", source, error.what());
  }
  return example;
}

}  // namespace levin::formats
