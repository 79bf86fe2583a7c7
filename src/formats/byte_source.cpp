#include "formats/byte_source.hpp"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include <new>
#include <utility>

#include "core/fail.hpp"
#include "core/files.hpp"
#include "formats/expansion.hpp"
#include "formats/stored_file.hpp"

namespace levin::formats {
namespace {

constexpr std::size_t kBlockSize = std::size_t{64} << 10;

class FileSource final : public ByteSource {
 public:
  explicit FileSource(const std::filesystem::path& path)
      : name_(name_of_input(path)), file_(Descriptor::open_to_read(path)) {
    if (!file_) refuse_with_errno();
    expect_no_loss();
  }

  const std::string& name() const override { return name_; }
  std::int64_t stored_bytes_read() const override { return bytes_read_; }
  std::int64_t stored_size() const override { return file_.size(); }

 private:
  std::string_view next_block() override {
    // A pipe may deliver less than a magic number at first. Wait for more, unless that is a whole line.
    constexpr std::size_t kLongestMagic = 8;
    std::size_t size = 0;
    while (!ended_ && (size == 0 || (size < kLongestMagic && block_[size - 1] != '\n'))) {
      const std::optional<std::size_t> count = file_.read_some(std::span(block_).subspan(size));
      if (!count) refuse_with_errno();
      size += *count;
      ended_ = *count == 0;
    }
    bytes_read_ += static_cast<std::int64_t>(size);
    expect_no_loss();
    return {block_.data(), size};
  }

  bool has_input(std::chrono::milliseconds patience) const override {
    return ended_ || file_.has_input(patience);
  }

  // A file may grow while it is read, as a log does. One that shrinks would seem just to end early.
  void expect_no_loss() {
    const std::int64_t size = stored_size();
    if (size < std::exchange(last_size_, size)) fail("{} was cut short while it was being read", name_);
  }

  [[noreturn]] void refuse_with_errno() const {
    const std::string cause = last_error();
    refuse_url(name_);
    refuse("cannot read {}: {}", name_, cause);
  }

  std::string name_;
  std::string block_ = std::string(kBlockSize, '\0');
  Descriptor file_;
  std::int64_t bytes_read_ = 0;
  std::int64_t last_size_ = 0;
  bool ended_ = false;
};

// Both formats allow several streams in a file, as `cat` and parallel compressors make them.
class Decompressor : public Decoder {
 public:
  using Decoder::Decoder;

 protected:
  struct Step {
    std::size_t taken, made;
    bool stream_ended;
  };

  [[noreturn]] void refuse_damage(std::string_view cause) const {
    refuse("cannot decompress {}: {}; copy or download it again", name(), cause);
  }

 private:
  virtual Step decompress(std::string_view input, std::string& output) = 0;

  std::string_view next_block() final {
    while (true) {
      if (input_.empty()) input_ = read_source();
      const bool input_ended = input_.empty();
      if (input_ended && stream_ended_) return {};
      const Step step = decompress(input_, block_);
      input_.remove_prefix(step.taken);
      stream_ended_ = step.stream_ended;
      expansion_.add(step.made, stored_bytes_read(), name(), "decompress it first");
      if (step.made > 0) return {block_.data(), step.made};
      if (input_ended && !stream_ended_) refuse_damage("the file is cut short");
    }
  }

  std::string_view input_;
  std::string block_ = std::string(kBlockSize, '\0');
  ExpansionLimit expansion_;
  bool stream_ended_ = false;
};

class Gzip final : public Decompressor {
 public:
  explicit Gzip(std::unique_ptr<ByteSource> source) : Decompressor(std::move(source)) {
    constexpr int kWithGzipHeader = 16;
    if (inflateInit2(&stream_, MAX_WBITS + kWithGzipHeader) != Z_OK) throw std::bad_alloc();
  }
  ~Gzip() override { inflateEnd(&stream_); }

 private:
  Step decompress(std::string_view input, std::string& output) override {
    stream_.next_in = reinterpret_cast<const Bytef*>(input.data());
    stream_.avail_in = input.size();
    stream_.next_out = reinterpret_cast<Bytef*>(output.data());
    stream_.avail_out = output.size();
    const int status = inflate(&stream_, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR) {
      refuse_damage(stream_.msg != nullptr ? stream_.msg : zError(status));
    }
    const Step step{input.size() - stream_.avail_in, output.size() - stream_.avail_out,
                    status == Z_STREAM_END};
    if (step.stream_ended) inflateReset(&stream_);
    return step;
  }

  z_stream stream_{};
};

class Zstd final : public Decompressor {
 public:
  explicit Zstd(std::unique_ptr<ByteSource> source) : Decompressor(std::move(source)) {
    if (!context_) throw std::bad_alloc();
    // Large public dumps are made with `zstd --long=31`.
    ZSTD_DCtx_setParameter(context_.get(), ZSTD_d_windowLogMax, 31);
  }

 private:
  Step decompress(std::string_view input, std::string& output) override {
    ZSTD_inBuffer in{input.data(), input.size(), 0};
    ZSTD_outBuffer out{output.data(), output.size(), 0};
    const std::size_t status = ZSTD_decompressStream(context_.get(), &out, &in);
    if (ZSTD_getErrorCode(status) == ZSTD_error_frameParameter_windowTooLarge)
      refuse("{} needs a zstd window beyond the limit of 2 GiB; decompress it first", name());
    if (ZSTD_isError(status) != 0) refuse_damage(ZSTD_getErrorName(status));
    return {in.pos, out.pos, status == 0};
  }

  std::unique_ptr<ZSTD_DCtx, std::size_t (*)(ZSTD_DCtx*)> context_{ZSTD_createDCtx(), ZSTD_freeDCtx};
};

}  // namespace

std::string_view ByteSource::read() {
  const std::string_view block = peek();
  peeked_.reset();
  return block;
}

std::string_view ByteSource::peek() {
  if (!peeked_) peeked_ = next_block();
  return *peeked_;
}

std::unique_ptr<ByteSource> open_bytes(const std::filesystem::path& path) {
  return std::make_unique<FileSource>(path);
}

std::unique_ptr<ByteSource> decompressed(std::unique_ptr<ByteSource> source) {
  const std::string_view start = source->peek();
  if (start.starts_with("\x1f\x8b")) return std::make_unique<Gzip>(std::move(source));
  // The second is a frame to be skipped, which `pzstd` puts first.
  if (start.starts_with("\x28\xb5\x2f\xfd") || start.starts_with("\x50\x2a\x4d\x18")) {
    return std::make_unique<Zstd>(std::move(source));
  }
  return source;
}

}  // namespace levin::formats
