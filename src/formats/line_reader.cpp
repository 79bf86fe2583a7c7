#include "formats/line_reader.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "core/fail.hpp"
#include "core/memory.hpp"
#include "formats/byte_source.hpp"
#include "formats/encoding.hpp"
#include "formats/utf8.hpp"

namespace levin::formats {
namespace {

constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

void refuse_other_formats(ByteSource& source) {
  static constexpr auto kFormats = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"PK\x03\x04", "a workbook or a zip archive, and plain text is needed here"},
      {"\xd0\xcf\x11\xe0",
       "an old Office file such as .xls, or a workbook with a password; save it as .xlsx without one, or as "
       "CSV"},
      {"PAR1\x15", "a Parquet file, and plain text is needed here"},
      {"%PDF-", "a PDF file; extract its text first"},
      {"BZh91AY&SY", "compressed with bzip2; decompress it, or use gzip or zstd"},
      {"\xfd\x37zXZ", "compressed with xz; decompress it, or use gzip or zstd"},
  });
  const std::string_view start = source.peek();
  for (const auto& [magic, verdict] : kFormats) {
    if (start.starts_with(magic)) refuse("{} is {}", source.name(), verdict);
  }
  constexpr std::size_t kTarMagicOffset = 257;
  if (start.size() > kTarMagicOffset && start.substr(kTarMagicOffset).starts_with("ustar") &&
      start[kTarMagicOffset - 1] == '\0') {
    refuse("{} is a tar archive; unpack it first", source.name());
  }
}

// In a file that has LF, a lone CR is a stray control character and ends no line. The exception is a table
// whose every LF lies in a quoted cell, as Excel for the Mac saves it.
bool ends_lines_in_return(std::string_view start) {
  constexpr std::size_t kNone = std::string_view::npos;
  if (start.find('\n') == kNone) return start.find('\r') < start.size() - 1;
  constexpr std::string_view kBeforeCell = ",;|\t\r\"";  // A doubled quote closes and opens again.
  if (start.starts_with(kByteOrderMark)) start.remove_prefix(kByteOrderMark.size());
  bool has_return = false;
  bool has_quoted_break = false;
  char before = '\r';
  for (std::size_t at = 0; at < start.size(); ++at) {
    const char c = start[at];
    // An editor may have added the last one.
    if (c == '\n' && at + 1 < start.size()) return false;
    has_return = has_return || (c == '\r' && at + 1 < start.size() && start[at + 1] != '\n');
    if (c == '"' && kBeforeCell.find(before) != kNone) {
      const std::size_t close = start.find('"', at + 1);
      if (close == kNone) break;
      has_quoted_break = has_quoted_break || start.substr(at, close - at).find('\n') != kNone;
      at = close;
    }
    if (c != ' ') before = c;
  }
  return has_return && has_quoted_break;
}

}  // namespace

LineReader::LineReader(const std::filesystem::path& path, LineOptions options)
    : LineReader(decompressed(open_bytes(path)), std::move(options)) {}

LineReader::LineReader(std::unique_ptr<ByteSource> source, LineOptions options)
    : options_(std::move(options)), source_(std::move(source)) {
  refuse_other_formats(*source_);
  encoding_ = encoding_of(*source_, options_.encoding);
  source_ = decoded(std::move(source_), encoding_);
  lines_end_in_return_ = ends_lines_in_return(source_->peek());
  fill();
  if (unread().starts_with(kByteOrderMark)) position_ += kByteOrderMark.size();
}

LineReader::~LineReader() = default;

std::optional<std::string_view> LineReader::next() {
  std::size_t length = unread().find('\n');
  while (length == std::string_view::npos) {
    const std::size_t searched = unread().size();
    length = searched <= options_.max_line_bytes && fill() ? unread().find('\n', searched) : searched;
  }
  if (unread().empty()) return std::nullopt;
  ++line_number_;
  if (length > options_.max_line_bytes) {
    refuse("{}: the line is longer than the limit of {}; break it into shorter ones", where(),
           format_bytes(static_cast<std::int64_t>(options_.max_line_bytes)));
  }
  std::string_view line = unread().substr(0, length);
  position_ = std::min(position_ + length + 1, buffer_.size());
  while (line.ends_with('\r')) line.remove_suffix(1);
  // Files that were joined with `cat` have a mark at each seam.
  if (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
  return checked(line);
}

std::string_view LineReader::next_block() {
  if (unread().empty()) fill();
  const std::string_view block = unread();
  position_ = buffer_.size();
  return block;
}

bool LineReader::ready() {
  for (std::size_t searched = 0; unread().find('\n', searched) == std::string_view::npos;) {
    searched = unread().size();
    if (!source_->has_arrived({})) return false;
    if (searched > options_.max_line_bytes || !fill()) break;
  }
  return true;
}

std::string_view LineReader::peek(const Lookahead& ahead) {
  constexpr std::chrono::milliseconds kPause(100);
  std::size_t lines = 0;
  for (std::size_t counted = 0; true;) {
    lines += std::ranges::count(unread().substr(counted), '\n');
    counted = unread().size();
    if (counted >= ahead.bytes && lines >= ahead.lines) break;
    if (counted > options_.max_line_bytes && lines == 0) next();  // It refuses the line.
    if (counted > options_.max_line_bytes) break;
    if (lines >= ahead.awaited_lines && !source_->has_arrived(kPause)) break;
    if (!fill()) break;
  }
  return unread();
}

const std::string& LineReader::name() const { return source_->name(); }

std::string LineReader::where() const { return fmt::format("{}:{}", source_->name(), line_number_); }

std::int64_t LineReader::stored_bytes_read() const { return source_->stored_bytes_read(); }

std::optional<double> LineReader::share_read() const {
  const std::int64_t size = source_->stored_size();
  if (size == 0 || decoded_bytes_ == 0) return std::nullopt;
  const double buffered = static_cast<double>(unread().size()) / static_cast<double>(decoded_bytes_);
  return std::min(static_cast<double>(stored_bytes_read()) / static_cast<double>(size), 1.0) * (1 - buffered);
}

bool LineReader::fill() {
  buffer_.erase(0, std::exchange(position_, 0));
  const std::string_view block = source_->read();
  decoded_bytes_ += block.size();
  if (lines_end_in_return_) {
    for (const char c : block) {
      if (c != '\n' || !follows_return_) buffer_ += c == '\r' ? '\n' : c;
      follows_return_ = c == '\r';
    }
  } else {
    buffer_ += block;
  }
  has_ended_ = block.empty();
  return !has_ended_;
}

std::string_view LineReader::checked(std::string_view line) {
  damaged_ = false;
  const std::size_t valid = valid_utf8_prefix(line);
  if (valid == line.size()) return line;

  if (!options_.keep_damaged) {
    if (line.find('\0') != std::string_view::npos) refuse("{}: this is binary data, not text", where());
    refuse("{}: the character in column {} is not {}; {}", where(),
           count_characters(line.substr(0, valid)) + 1, encoding_, options_.advice);
  }
  damaged_ = true;
  repaired_ = with_valid_utf8(line);
  return repaired_;
}

std::string problem_of_damage(const LineReader& lines) {
  return "the row is not valid " + lines.encoding() + "; " + LineOptions().advice;
}

}  // namespace levin::formats
