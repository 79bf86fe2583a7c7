#include "server/compression.hpp"

#define ZLIB_CONST
#include <fmt/core.h>
#include <zlib.h>

#include <array>
#include <memory>

#include "server/lower_case.hpp"
#include "server/refusal.hpp"

namespace levin::server {
namespace {

std::string inflated(std::string_view body, std::size_t most_bytes) {
  constexpr int kGzipOrZlibHeader = MAX_WBITS + 32;
  z_stream stream{};
  if (inflateInit2(&stream, kGzipOrZlibHeader) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> ender(&stream, inflateEnd);
  stream.next_in = reinterpret_cast<const Bytef*>(body.data());
  stream.avail_in = static_cast<uInt>(body.size());
  std::string plain;
  std::array<char, 1 << 14> block{};
  while (true) {
    stream.next_out = reinterpret_cast<Bytef*>(block.data());
    stream.avail_out = block.size();
    const int outcome = inflate(&stream, Z_NO_FLUSH);
    if (outcome != Z_OK && outcome != Z_STREAM_END)
      throw Refusal(400, "the body is damaged, or is not compressed as its Content-Encoding says");
    plain.append(block.data(), block.size() - stream.avail_out);
    if (plain.size() > most_bytes)
      throw Refusal(413, fmt::format("the body expands to more than {} bytes", most_bytes));
    if (outcome != Z_STREAM_END) continue;
    if (stream.avail_in == 0) return plain;
    inflateReset(&stream);  // One gzip stream may follow another.
  }
}

}  // namespace

std::string decompressed(std::string_view body, std::string_view encoding, std::size_t most_bytes) {
  const std::string name = lower_case(encoding);
  if (name.empty() || name == "identity") return std::string(body);
  if (name == "gzip" || name == "x-gzip" || name == "deflate") return inflated(body, most_bytes);
  throw Refusal(415, "the Content-Encoding must be gzip or deflate, or be left out");
}

}  // namespace levin::server
