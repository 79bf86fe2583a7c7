#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace levin::formats {

/// A stream of bytes that arrives in blocks: a file, or a decoder on top of another source.
class ByteSource {
 public:
  ByteSource() = default;
  virtual ~ByteSource() = default;
  ByteSource(const ByteSource&) = delete;
  ByteSource& operator=(const ByteSource&) = delete;

  /// The next block, valid until the next call. Only at the end is it empty.
  std::string_view read();

  /// What `read` will return.
  std::string_view peek();

  /// Whether there is something to read within that time, if only the end. A plain file always has.
  bool has_arrived(std::chrono::milliseconds patience) const { return peeked_ || has_input(patience); }

  /// The file's name, for messages.
  virtual const std::string& name() const = 0;

  /// How much of the file at the bottom has been read.
  virtual std::int64_t stored_bytes_read() const = 0;

  /// That file's size, or 0 if it has none, as a pipe.
  virtual std::int64_t stored_size() const = 0;

 private:
  virtual std::string_view next_block() = 0;
  virtual bool has_input(std::chrono::milliseconds patience) const = 0;

  std::optional<std::string_view> peeked_;
};

/// A source on top of another.
class Decoder : public ByteSource {
 public:
  explicit Decoder(std::unique_ptr<ByteSource> source) : source_(std::move(source)) {}

  const std::string& name() const final { return source_->name(); }
  std::int64_t stored_bytes_read() const final { return source_->stored_bytes_read(); }
  std::int64_t stored_size() const final { return source_->stored_size(); }

 protected:
  std::string_view read_source() { return source_->read(); }

 private:
  bool has_input(std::chrono::milliseconds patience) const final { return source_->has_arrived(patience); }

  std::unique_ptr<ByteSource> source_;
};

/// The bytes of a file or pipe as they are. "-" is standard input.
std::unique_ptr<ByteSource> open_bytes(const std::filesystem::path& path);

/// Undoes gzip or zstd, if the source starts as one of them does.
std::unique_ptr<ByteSource> decompressed(std::unique_ptr<ByteSource> source);

}  // namespace levin::formats
