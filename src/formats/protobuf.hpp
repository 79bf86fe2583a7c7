#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

/// The wire format of Protocol Buffers, on protozero: for TensorFlow's files, XLA's options and ONNX.
namespace levin::formats {

/// Builds one message. Each call adds a field, by its number.
class ProtoWriter {
 public:
  ProtoWriter& add_integer(int number, std::int64_t value);
  ProtoWriter& add_float(int number, float value);
  ProtoWriter& add_double(int number, double value);
  ProtoWriter& add_bytes(int number, std::string_view value);
  ProtoWriter& add_message(int number, const ProtoWriter& message) {
    return add_bytes(number, message.bytes_);
  }
  ProtoWriter& add_packed(int number, std::span<const std::int64_t> values);
  ProtoWriter& add_packed(int number, std::span<const float> values);

  /// Ends the message with a field whose `size` bytes the caller writes after it.
  ProtoWriter& start_bytes(int number, std::size_t size);

  const std::string& bytes() const { return bytes_; }

 private:
  std::string bytes_;
};

enum class WireType : std::uint8_t { varint = 0, fixed64 = 1, delimited = 2, fixed32 = 5 };

struct ProtoField {
  std::uint64_t number;
  WireType type;
  /// The stored value, without its tag or length: a string, a message, or one or more numbers.
  std::string_view bytes;
};

/// Reads the fields of one message. Malformed bytes are an `InputError`.
class ProtoReader {
 public:
  explicit ProtoReader(std::string_view bytes) : rest_(bytes) {}

  std::optional<ProtoField> next();

 private:
  std::string_view rest_;
};

/// Takes one integer off the front of `bytes`.
std::uint64_t take_varint(std::string_view& bytes);

}  // namespace levin::formats
