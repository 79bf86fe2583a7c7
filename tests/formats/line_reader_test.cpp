#include "formats/line_reader.hpp"

#include <gmock/gmock.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#include <array>

#include "core/files.hpp"
#include "core/random.hpp"
#include "support/errors.hpp"
#include "support/paths.hpp"

namespace levin::formats {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using testing::error_from;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

std::vector<std::string> lines_in(std::string_view bytes, const LineOptions& options = {}) {
  const testing::TempDir folder;
  LineReader reader(folder.write("file", bytes), options);
  std::vector<std::string> lines;
  while (const auto line = reader.next())
    lines.emplace_back(std::string(*line) + (reader.damaged() ? "!" : ""));
  return lines;
}

std::string refusal(std::string_view bytes, const LineOptions& options = {}) {
  return error_from<InputError>([&] { lines_in(bytes, options); });
}

std::string gzip(std::string_view text) {
  const testing::TempDir folder;
  gzFile file = gzopen((folder / "gz").c_str(), "wb");
  gzwrite(file, text.data(), text.size());
  gzclose(file);
  return read_file(folder / "gz");
}

std::string zstd(std::string_view text) {
  std::string bytes(ZSTD_compressBound(text.size()), '\0');
  bytes.resize(ZSTD_compress(bytes.data(), bytes.size(), text.data(), text.size(), 1));
  return bytes;
}

std::string utf16(std::u16string_view text, bool big_endian) {
  std::string bytes;
  for (const char16_t unit : text) {
    bytes +=
        {static_cast<char>(unit >> (big_endian ? 8 : 0)), static_cast<char>(unit >> (big_endian ? 0 : 8))};
  }
  return bytes;
}

TEST(LineReader, EveryWayOfSavingGivesTheSameLines) {
  const std::string plain = "café 😀\n\nlast line\n";
  for (const std::string& bytes :
       {plain, plain.substr(0, plain.size() - 1), "\xef\xbb\xbf" + plain,
        std::string("café 😀\r\n\r\r\nlast line\r\n"), std::string("café 😀\r\rlast line\r"), gzip(plain),
        zstd(plain), gzip("café") + gzip(plain.substr(5)), zstd("café") + zstd(plain.substr(5)),
        utf16(u"\ufeffcafé 😀\r\n\r\nlast line", false), utf16(u"\ufeffcafé 😀\n\nlast line", true),
        gzip(utf16(u"\ufeffcafé 😀\n\nlast line", true))}) {
    EXPECT_THAT(lines_in(bytes), ElementsAre("café 😀", "", "last line"));
  }
  EXPECT_THAT(lines_in(""), IsEmpty());
  EXPECT_THAT(lines_in(gzip("")), IsEmpty());
  EXPECT_THAT(lines_in("a\rb\n"), ElementsAre("a\rb"));
}

TEST(LineReader, LinesAndCharactersMayCrossBlocks) {
  std::vector<std::string> lines(40);
  std::string text;
  std::u16string wide = u"\ufeff";
  for (std::uint32_t line = 0; line < lines.size(); ++line) {
    for (std::uint32_t i = 0; i < (line == 7 ? 40'000 : line * 99); ++i) {
      const bool is_emoji = random::draw(line, i) % 2 == 0;
      lines[line] += is_emoji ? "😀" : "a";
      wide += is_emoji ? u"😀" : u"a";
    }
    text += lines[line] + "\r\n";
    wide += u"\n";
  }
  for (const std::string& bytes : {text, gzip(text), zstd(text), utf16(wide, false)})
    EXPECT_TRUE(lines_in(bytes) == lines);
}

TEST(LineReader, ANamedEncodingIsReadExactlyUnlessAMarkStatesAnother) {
  // The first line would also be valid UTF-8.
  EXPECT_THAT(lines_in("CAF\xc9\x92S\n\x93\xe9\x80\x94", {.encoding = "windows-1252"}),
              ElementsAre("CAFÉ’S", "“é€”"));
  EXPECT_THAT(lines_in("\x93\xe9\x81", {.encoding = "latin-1"}), ElementsAre("“é\xc2\x81"));
  EXPECT_THAT(lines_in("\x95\x5c\\~", {.encoding = "Shift_JIS"}), ElementsAre("表\\~"));
  EXPECT_THAT(lines_in("ca", {.encoding = "windows-1258"}), ElementsAre("ca"));
  EXPECT_THAT(lines_in(utf16(u"да\nнет", true), {.encoding = "UTF-16BE"}), ElementsAre("да", "нет"));
  EXPECT_THAT(lines_in("\xef\xbb\xbfné", {.encoding = "windows-1252"}), ElementsAre("né"));
  EXPECT_THAT(lines_in(utf16(u"\ufeffné", false), {.encoding = "GBK"}), ElementsAre("né"));
  EXPECT_THAT(lines_in(std::string("\xff\xfe\0\0a\0\0\0", 8)), ElementsAre("a"));
}

TEST(LineReader, NoEncodingIsGuessed) {
  for (const std::string& bytes : {utf16(u"да\nнет", false), utf16(u"да\nнет", true), utf16(u"a b c", true),
                                   utf16(u"да нет", false), utf16(u"ไทย\n", true), utf16(u"भारत\n", false)}) {
    for (const char* encoding : {"auto", "utf-8", "windows-1252"})
      EXPECT_THAT(refusal(bytes, {.encoding = encoding}), HasSubstr("if it is UTF-16, name that"));
    EXPECT_THAT(refusal(bytes, {.encoding = "UTF-16"}), HasSubstr("as UTF-16LE or UTF-16BE"));
  }
  EXPECT_THAT(refusal("\xd6\xd0\xce\xc4"),
              AllOf(HasSubstr("not UTF-8"), HasSubstr("name the file's encoding")));
  EXPECT_THAT(lines_in(std::string("a b\0\nc", 6)), ElementsAre(std::string("a b\0", 4), "c"));
}

TEST(LineReader, ABadByteIsNamedOrMarked) {
  const std::string bytes = "é\nné \x80\n\x93quoted\x94\n";
  EXPECT_THAT(refusal(bytes), HasSubstr("file:2: the character in column 4 is not UTF-8"));
  EXPECT_THAT(lines_in(bytes, {.keep_damaged = true}), ElementsAre("é", "né \ufffd!", "\ufffdquoted\ufffd!"));
  EXPECT_THAT(refusal("a\n\xd6\xd0\xff", {.encoding = "GBK"}),
              HasSubstr("file:2: the character in column 2 is not GBK"));
  EXPECT_THAT(lines_in(utf16(std::u16string{0xfeff, 0xd800, 'a', '\n', 'b'}, false), {.keep_damaged = true}),
              ElementsAre("\ufffda!", "b"));
  EXPECT_THAT(refusal("a", {.encoding = "ebcdic"}), HasSubstr("unknown encoding"));
  EXPECT_THAT(refusal(utf16(u"\ufeffa\nb", false) + "c"), HasSubstr("file:2:"));
  EXPECT_THAT(refusal(utf16(std::u16string{0xfeff, 0xd800, 'a'}, true)), HasSubstr("file:1:"));
}

TEST(LineReader, DamagedArchivesAreRefused) {
  std::string text;
  for (std::uint32_t i = 0; i < 2000; ++i) text += std::to_string(random::draw(0, i)) + "\n";
  for (const std::string& whole : {gzip(text), zstd(text)}) {
    for (const std::size_t size : {std::size_t{5}, whole.size() / 2, whole.size() - 1}) {
      EXPECT_THAT(refusal(whole.substr(0, size)), HasSubstr("the file is cut short"));
    }
    EXPECT_THAT(refusal(whole + "more than a header"), HasSubstr("cannot decompress"));
  }
}

TEST(LineReader, WhatIsNoTextIsRefusedByName) {
  EXPECT_THAT(refusal("PK\x03\x04...."), HasSubstr("a workbook"));
  EXPECT_THAT(refusal(std::string("\x89PNG\0", 5)), HasSubstr("binary data"));
  EXPECT_THAT(refusal("a\n" + std::string(200'000, 'b'), {.max_line_bytes = 1024}),
              HasSubstr("file:2: the line is longer than the limit of 1.0 KiB"));
  const testing::TempDir folder;
  EXPECT_THAT(error_from<InputError>([&] { LineReader{folder / "missing"}; }), HasSubstr("No such file"));
  EXPECT_THAT(error_from<InputError>([&] { LineReader{folder.path()}; }), HasSubstr("Is a directory"));
}

TEST(LineReader, ALineFromAPipeComesWithoutWaitingForMore) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  ASSERT_EQ(write(ends[1], "a\n", 2), 2);
  LineReader reader("/proc/self/fd/" + std::to_string(ends[0]));
  EXPECT_EQ(reader.peek({.bytes = 1}), "a\n");
  EXPECT_EQ(reader.next(), "a");
  EXPECT_FALSE(reader.ready());
  close(ends[1]);
  EXPECT_EQ(reader.next(), std::nullopt);
  close(ends[0]);
}

}  // namespace
}  // namespace levin::formats
