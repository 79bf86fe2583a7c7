#include "formats/encoding.hpp"

#include <iconv.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>

#include "core/fail.hpp"
#include "formats/utf8.hpp"

namespace levin::formats {
namespace {

using namespace std::string_view_literals;
using NamePair = std::pair<std::string_view, std::string_view>;

// UTF-32's first mark begins as UTF-16's does.
constexpr auto kByteOrderMarks = std::to_array<NamePair>({{"\xef\xbb\xbf", "UTF-8"},
                                                          {"\xff\xfe\0\0"sv, "UTF-32LE"},
                                                          {"\0\0\xfe\xff"sv, "UTF-32BE"},
                                                          {"\xff\xfe", "UTF-16LE"},
                                                          {"\xfe\xff", "UTF-16BE"}});

// Python's names too. As in browsers, the last ones mean Windows' encodings, since Windows wrote most files
// that go by them.
constexpr auto kAliases = std::to_array<NamePair>({{"AUTO", "UTF-8"},
                                                   {"UTF8", "UTF-8"},
                                                   {"UTF8SIG", "UTF-8"},
                                                   {"UTF16LE", "UTF-16LE"},
                                                   {"UTF16BE", "UTF-16BE"},
                                                   {"MACROMAN", "MACINTOSH"},
                                                   {"LATIN1", "CP1252"},
                                                   {"WINDOWS1252", "CP1252"},
                                                   {"SHIFTJIS", "CP932"},
                                                   {"SJIS", "CP932"}});

// In capitals, without dashes.
std::string key_of(const std::string& encoding) {
  std::string key;
  for (const char letter : encoding) {
    if (letter != '-' && letter != '_') key += letter >= 'a' && letter <= 'z' ? letter - 'a' + 'A' : letter;
  }
  return key;
}

std::string iconv_name(const std::string& encoding) {
  const auto* alias = std::ranges::find(kAliases, key_of(encoding), &NamePair::first);
  return alias == kAliases.end() ? encoding : std::string(alias->second);
}

bool is_utf8(const std::string& encoding) { return iconv_name(encoding) == "UTF-8"; }

using Converter = std::unique_ptr<void, int (*)(iconv_t)>;

Converter open_converter(const std::string& from, const std::string& to) {
  iconv_t converter = iconv_open(iconv_name(to).c_str(), iconv_name(from).c_str());
  if (from.empty() || reinterpret_cast<std::intptr_t>(converter) == -1)
    refuse("unknown encoding \"{}\"; `iconv -l` lists the names, such as windows-1252, GBK and UTF-16LE",
           from);
  return {converter, iconv_close};
}

// Moves what it can of `input` to the end of `output`. Gives iconv's error, or 0.
int convert(const Converter& converter, std::string_view& input, std::string& output) {
  std::array<char, 4096> buffer;
  while (true) {
    char* from = const_cast<char*>(input.data());
    char* to = buffer.data();
    std::size_t left = input.size();
    std::size_t room = buffer.size();
    const bool failed = iconv(converter.get(), &from, &left, &to, &room) == static_cast<std::size_t>(-1);
    const int error = failed ? errno : 0;
    input.remove_prefix(input.size() - left);
    output.append(buffer.data(), to);
    if (error != E2BIG) return error;
  }
}

// The bytes of a line break. The first one may come with a byte-order mark.
std::size_t code_unit_size(const std::string& encoding) {
  const Converter converter = open_converter("UTF-8", encoding);
  std::array<std::string, 2> breaks;
  for (std::string& bytes : breaks) {
    std::string_view line_break = "\n";
    convert(converter, line_break, bytes);
  }
  return std::max<std::size_t>(breaks.back().size(), 1);
}

// In UTF-16, most alphabets have a control character for every other byte, and would pass for UTF-8.
bool is_full_of_controls(std::string_view start) {
  const std::string_view sample = start.substr(0, 1024);
  const bool has_zero = sample.find('\0') != std::string_view::npos;
  const auto is_control = [&](unsigned char byte) {
    return byte < (has_zero ? ' ' : '\t') && byte != '\n' && byte != '\r';
  };
  const auto controls = std::ranges::count_if(sample, is_control);
  return controls > 1 && 4 * controls >= std::ssize(sample);
}

class Iconv final : public Decoder {
 public:
  Iconv(std::unique_ptr<ByteSource> source, const std::string& encoding)
      : Decoder(std::move(source)),
        converter_(open_converter(encoding, "UTF-8")),
        unit_(code_unit_size(encoding)),
        is_cp1252_(key_of(iconv_name(encoding)) == "CP1252") {}

 private:
  static constexpr char kBadByte = '\xff';

  std::string_view next_block() override {
    block_.clear();
    while (block_.empty()) {
      const std::string_view bytes = read_source();
      if (bytes.empty()) return last_block();
      pending_ += bytes;
      std::string_view input = pending_;
      while (convert(converter_, input, block_) == EILSEQ) {
        if (is_cp1252_) {
          append_character(static_cast<unsigned char>(input.front()), block_);
        } else {
          block_ += kBadByte;
        }
        input.remove_prefix(std::min(unit_, input.size()));
      }
      pending_.erase(0, pending_.size() - input.size());
    }
    return block_;
  }

  std::string_view last_block() {
    std::string_view flush;  // Some converters hold a letter back, in case an accent follows.
    convert(converter_, flush, block_);
    if (!pending_.empty()) block_ += kBadByte;
    pending_.clear();
    return block_;
  }

  Converter converter_;
  std::size_t unit_;
  bool is_cp1252_;       // Windows reads its five unused bytes as control characters, and iconv not at all.
  std::string pending_;  // The start of a character whose end is in the next block.
  std::string block_;
};

}  // namespace

std::string encoding_of(ByteSource& source, const std::string& named) {
  open_converter(named, "UTF-8");  // A wrong name is refused even where a mark overrules it.
  for (const auto& [mark, encoding] : kByteOrderMarks) {
    if (source.peek().starts_with(mark)) return std::string(encoding);
  }
  if (const std::string key = key_of(named); !source.peek().empty() && (key == "UTF16" || key == "UTF32")) {
    refuse("{0} has no byte-order mark; name its byte order too, as {1}LE or {1}BE", source.name(), named);
  }
  if (is_full_of_controls(source.peek()) && code_unit_size(named) == 1) {
    refuse(
        "{} is binary data, or text that is not {}; if it is UTF-16, name that, as in `encoding = UTF-16LE`",
        source.name(), is_utf8(named) ? "UTF-8" : named);
  }
  return is_utf8(named) ? "UTF-8" : named;
}

std::unique_ptr<ByteSource> decoded(std::unique_ptr<ByteSource> source, const std::string& encoding) {
  if (is_utf8(encoding)) return source;
  return std::make_unique<Iconv>(std::move(source), encoding);
}

}  // namespace levin::formats
