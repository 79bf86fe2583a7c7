// Limits of docs/limits.md that a small input can pass: the refusal names them.

#include <gmock/gmock.h>

#include "bert/records.hpp"
#include "core/files.hpp"
#include "formats/json.hpp"
#include "formats/safetensors.hpp"
#include "formats/table.hpp"
#include "formats/tfrecord.hpp"
#include "levin/bert/pretrain.hpp"
#include "support/bert_samples.hpp"
#include "support/errors.hpp"

namespace levin::testing {
namespace {

using ::testing::HasSubstr;

class Limits : public ::testing::Test {
 protected:
  static std::string refusal(const std::function<void()>& action) { return error_from<InputError>(action); }

  std::int64_t skipped_rows(const std::string& text,
                            formats::BadRows bad_rows = formats::BadRows::refuse) const {
    formats::TableReader table(folder.write("a.csv", text),
                               {.hints = {.wanted = {"text"}}, .bad_rows = bad_rows});
    while (table.next()) continue;
    return table.skipped_rows();
  }

  static std::string repeated(std::string_view piece, int count) {
    std::string text;
    while (count-- > 0) text += piece;
    return text;
  }

  TempDir folder;
};

TEST_F(Limits, OfJsonAndTensors) {
  std::filesystem::resize_file(folder.write("a.json", "{}"), formats::kMaxJsonBytes + 1);
  EXPECT_THAT(refusal([&] { formats::JsonObject::read(folder / "a.json"); }), HasSubstr("limit of 100"));
  formats::write_safetensors(folder / "a", {{{"x", Array(DType::f32, Shape(33, 1))}}});
  EXPECT_THAT(refusal([&] { formats::read_safetensors(folder / "a"); }), HasSubstr("more than 32 axes"));
}

TEST_F(Limits, OfTables) {
  const std::string wide = repeated("a,", 30'000) + '\n';
  EXPECT_THAT(refusal([&] { skipped_rows("text," + wide); }), HasSubstr("more than 20000 columns"));
  EXPECT_THAT(refusal([&] { skipped_rows("text,label\na,b\n" + wide); }),
              HasSubstr(":3: the row has more than 20000"));
}

// Following each of these quotes to the end would take hours.
TEST_F(Limits, QuotesThatNeverCloseAreFollowedOnce) {
  const std::string good = "text,label\n" + repeated("\"a\",b\n", 1000);
  EXPECT_EQ(skipped_rows(good + repeated("a\",\"b\n", 200'000), formats::BadRows::skip), 200'000);
}

TEST_F(Limits, OfRecords) {
  const Tokenizer tokenizer = bert::load_tokenizer(bert_fixture());
  const auto read = [&](const std::string& payload) {
    return refusal(
        [&] { bert::read_tfrecords({folder.write("a", formats::frame_record(payload))}, tokenizer); });
  };
  EXPECT_THAT(read(std::string(17 << 20, 'x')), HasSubstr("record 1 is larger than the limit of 16"));
  EXPECT_THAT(read(formats::encode_example({.integers = {{"input_ids", {tokenizer.special().cls}},
                                                         {"input_mask", {1}},
                                                         {"segment_ids", {0}},
                                                         {"masked_lm_positions", {0, 0}},
                                                         {"masked_lm_ids", {5, 5}},
                                                         {"next_sentence_labels", {0}}},
                                            .floats = {{"masked_lm_weights", {1, 1}}}})),
              HasSubstr("more targets than tokens"));
}

TEST_F(Limits, OfModels) {
  EXPECT_THAT(refusal([] { Vocabulary({std::string(5000, 'a')}); }), HasSubstr("over 4096 bytes"));
  EXPECT_THAT(refusal([] { bert::Config{.layers = 5000}.check(); }), HasSubstr("from 1 to 1024"));
  EXPECT_THAT(refusal([] { bert::Config{.initializer_range = 1e300}.check(); }), HasSubstr("from 0 to 1"));
  EXPECT_THAT(refusal([] { bert::ExampleOptions{.sequence_length = 1 << 30}.check(); }),
              HasSubstr("at most 65536"));
}

TEST_F(Limits, AWriteFollowsNoLinkThatLiesInWait) {
  std::filesystem::create_symlink(folder.write("precious", "kept"), folder / "report.html.levin-partial");
  EXPECT_THAT(refusal([&] { write_file(folder / "report.html", "new"); }), HasSubstr("cannot write"));
  EXPECT_EQ(read_file(folder / "precious"), "kept");
}

TEST_F(Limits, TheRecipeIsNotTakenFromTheTrainersOptions) {
  EXPECT_THAT(refusal([] { bert::pretrain({.training = {.trainer = {.max_steps = 3}}}); }),
              HasSubstr("in `recipe`"));
}

}  // namespace
}  // namespace levin::testing
