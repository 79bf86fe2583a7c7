#include "formats/protobuf.hpp"

#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include "core/fail.hpp"

namespace levin::formats {

using protozero::pbf_writer;

ProtoWriter& ProtoWriter::add_integer(int number, std::int64_t value) {
  pbf_writer(bytes_).add_int64(number, value);
  return *this;
}

ProtoWriter& ProtoWriter::add_float(int number, float value) {
  pbf_writer(bytes_).add_float(number, value);
  return *this;
}

ProtoWriter& ProtoWriter::add_double(int number, double value) {
  pbf_writer(bytes_).add_double(number, value);
  return *this;
}

ProtoWriter& ProtoWriter::add_bytes(int number, std::string_view value) {
  start_bytes(number, value.size());
  bytes_ += value;
  return *this;
}

ProtoWriter& ProtoWriter::add_packed(int number, std::span<const std::int64_t> values) {
  pbf_writer(bytes_).add_packed_int64(number, values.begin(), values.end());
  return *this;
}

ProtoWriter& ProtoWriter::add_packed(int number, std::span<const float> values) {
  pbf_writer(bytes_).add_packed_float(number, values.begin(), values.end());
  return *this;
}

ProtoWriter& ProtoWriter::start_bytes(int number, std::size_t size) {
  protozero::add_varint_to_buffer(
      &bytes_, protozero::tag_and_type(number, protozero::pbf_wire_type::length_delimited));
  protozero::add_varint_to_buffer(&bytes_, size);
  return *this;
}

std::optional<ProtoField> ProtoReader::next() {
  try {
    protozero::pbf_reader reader(rest_.data(), rest_.size());
    if (!reader.next()) return std::nullopt;
    ProtoField field{reader.tag(), static_cast<WireType>(reader.wire_type())};
    if (field.type == WireType::delimited) {
      const protozero::data_view value = reader.get_view();
      field.bytes = {value.data(), value.size()};
    } else {
      const char* start = reader.data().data();
      reader.skip();
      field.bytes = {start, reader.data().data()};
    }
    rest_.remove_prefix(rest_.size() - reader.length());
    return field;
  } catch (const protozero::end_of_buffer_exception&) {
    refuse("a field runs past the end of its message");
  } catch (const protozero::exception& error) {
    refuse("a field is malformed: {}", error.what());
  }
}

std::uint64_t take_varint(std::string_view& bytes) {
  try {
    const char* next = bytes.data();
    const std::uint64_t value = protozero::decode_varint(&next, bytes.data() + bytes.size());
    bytes.remove_prefix(next - bytes.data());
    return value;
  } catch (const protozero::exception&) {
    refuse("an integer has no end");
  }
}

}  // namespace levin::formats
