#include "formats/tfrecord.hpp"

#include <gmock/gmock.h>

#include "formats/protobuf.hpp"
#include "support/errors.hpp"
#include "support/paths.hpp"

namespace levin::formats {
namespace {

using ::testing::ElementsAre;
using testing::error_from;
using ::testing::HasSubstr;

std::vector<std::string> records_in(const std::string& bytes) {
  const testing::TempDir folder;
  const TfRecordReader reader(folder.write("a.tfrecord", bytes));
  std::vector<std::string> records;
  for (TfRecordReader::Position position; const auto record = reader.next(position);)
    records.emplace_back(*record);
  return records;
}

TEST(TfRecord, TheChecksumIsAMaskedCrc32c) {
  // The standard check value of "123456789" is 0xe3069283, which masks to 0xc78ab0e5.
  EXPECT_TRUE(frame_record("123456789").ends_with("123456789\xe5\xb0\x8a\xc7"));
}

TEST(TfRecord, RecordsComeBackInOrder) {
  const std::string big(1000, 'x');
  EXPECT_THAT(records_in(frame_record("a") + frame_record("") + frame_record(big)),
              ElementsAre("a", "", big));
}

TEST(TfRecord, AnyDamageNamesTheFileAndRecord) {
  const std::string first = frame_record("first");
  const std::string whole = first + frame_record("the second");
  for (std::size_t i = first.size(); i < whole.size(); ++i) {
    std::string changed = whole;
    changed[i] = static_cast<char>(~changed[i]);
    EXPECT_THAT(error_from<InputError>([&] { records_in(changed); }), HasSubstr("a.tfrecord, record 2"));
    if (i == first.size()) continue;
    EXPECT_THAT(error_from<InputError>([&] { records_in(whole.substr(0, i)); }),
                HasSubstr("record 2: the file is cut short"));
  }
}

TEST(TfExample, ListsComeBackAsTheyWereWritten) {
  const TfExample example{{{"ids", {0, 300, -1, INT64_MAX}}, {"none", {}}}, {{"w", {0.5F}}}};
  EXPECT_EQ(decode_example(encode_example(example), "here"), example);
}

TEST(TfExample, NumbersNeedNotBePacked) {
  const auto feature = ProtoWriter().add_message(3, ProtoWriter().add_integer(1, 7).add_integer(1, 300));
  const auto entry = ProtoWriter().add_message(2, feature).add_bytes(1, "ids").add_double(9, 1.0);
  const auto example = ProtoWriter().add_message(1, ProtoWriter().add_message(1, entry));
  EXPECT_THAT(decode_example(example.bytes(), "here").integers.at("ids"), ElementsAre(7, 300));
}

TEST(TfExample, ListsOfStringsArePassedOver) {
  const auto feature = ProtoWriter().add_message(1, ProtoWriter().add_bytes(1, "a text"));
  const auto entry = ProtoWriter().add_bytes(1, "source").add_message(2, feature);
  const auto example = ProtoWriter().add_message(1, ProtoWriter().add_message(1, entry));
  EXPECT_EQ(decode_example(example.bytes(), "here"), TfExample());
}

TEST(TfExample, OtherBytesAreRefused) {
  EXPECT_THAT(error_from<InputError>([] { decode_example("\x0a\x7fshort", "here"); }),
              HasSubstr("here is not a tf.train.Example"));
}

}  // namespace
}  // namespace levin::formats
