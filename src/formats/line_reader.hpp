#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace levin::formats {

class ByteSource;

struct LineOptions {
  /// Any that iconv knows, or "auto" for UTF-8. A byte-order mark overrules it.
  std::string encoding = "auto";

  /// A line that is not valid text is an `InputError`, which ends with this advice.
  std::string advice = "name the file's encoding, as in `encoding = windows-1252`, or save it as UTF-8";

  /// Return such a line instead, with U+FFFD for each bad byte. `damaged()` then tells.
  bool keep_damaged = false;

  std::size_t max_line_bytes = std::size_t{64} << 20;
};

/// How much of a file to look at ahead: both so many bytes and so many lines, as far as there are any.
struct Lookahead {
  std::size_t bytes = 0;
  std::size_t lines = 0;
  std::size_t awaited_lines = SIZE_MAX;  ///< With so many in hand, a pipe that pauses is not waited for.
};

/// Streams the lines of a text file as UTF-8, whatever way it was saved: compressed with gzip or zstd, with a
/// byte-order mark, in another encoding, and with LF, CRLF or CR. Bad input is an `InputError` with the file
/// and line.
class LineReader {
 public:
  /// The file may be a pipe, or "-" for standard input: a line is returned as soon as it has arrived.
  explicit LineReader(const std::filesystem::path& path, LineOptions options = {});
  /// From bytes that are decompressed already.
  LineReader(std::unique_ptr<ByteSource> source, LineOptions options);
  ~LineReader();
  LineReader(const LineReader&) = delete;
  LineReader& operator=(const LineReader&) = delete;

  /// The next line without its ending, valid until the next call; nothing at the end of the file.
  std::optional<std::string_view> next();

  /// For a text whose lines mean nothing: its next part, which is not checked. Only at the end is it empty.
  std::string_view next_block();

  /// Whether a whole line or the end has arrived, so that `next` will not wait.
  bool ready();

  /// The text that `next` has yet to return. It is not checked, its lines end in LF or CRLF, and it is valid
  /// until the next call of any of the three.
  std::string_view peek(const Lookahead& ahead);

  /// Whether `peek` has seen the end of the file.
  bool has_ended() const { return has_ended_; }

  /// Whether the last line had bad bytes. Only with `keep_damaged`.
  bool damaged() const { return damaged_; }

  /// The one that the file is read in.
  const std::string& encoding() const { return encoding_; }

  /// The last line's number, from 1.
  std::int64_t line_number() const { return line_number_; }

  const std::string& name() const;

  /// "FILE:LINE" of the last line, to start a message with.
  std::string where() const;

  /// How much of the file itself has been read, before decompression.
  std::int64_t stored_bytes_read() const;

  /// About what part of the file `next` has returned, from 0 to 1. Nothing for a pipe.
  std::optional<double> share_read() const;

 private:
  std::string_view unread() const { return std::string_view(buffer_).substr(position_); }
  bool fill();
  std::string_view checked(std::string_view line);

  LineOptions options_;
  std::unique_ptr<ByteSource> source_;
  std::string encoding_;
  bool lines_end_in_return_ = false;
  bool follows_return_ = false;  // A cell of such a file may have CRLF, which is one line break.
  std::string buffer_;
  std::size_t position_ = 0;
  std::size_t decoded_bytes_ = 0;
  std::string repaired_;
  bool damaged_ = false;
  bool has_ended_ = false;
  std::int64_t line_number_ = 0;
};

/// What is wrong with a row that has `damaged` lines, and what to do.
std::string problem_of_damage(const LineReader& lines);

}  // namespace levin::formats
