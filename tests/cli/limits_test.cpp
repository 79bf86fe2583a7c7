// Each limit of docs/limits.md, passed by a command whose memory and processor time are capped. Those of
// downloads are in models/hub_test.cpp, which has the server.

#include "cli/field_support.hpp"
#include "formats/little_endian.hpp"
#include "formats/tfrecord.hpp"

namespace levin::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;

class CappedCommand : public FieldCase {
 protected:
  std::string capped(const std::string& script) const {
    return refusal_in(shell("ulimit -d 1000000 -t 60\n" + script));
  }

  void copy_model() const {
    fs::remove_all(folder / "model");
    fs::copy(model, folder / "model");
  }

  std::string with_weights(const std::string& header, const std::string& data = "") const {
    std::string length;
    formats::append<std::uint64_t>(length, header.size());
    copy_model();
    folder.write("model/model.safetensors", length + header + data);
    return capped(embed);
  }

  std::string embed = "levin embed --model model --threads 1";
  std::string split = "levin split --output out --threads 1 --input ";
  std::string answer = "levin predict --model $CLASSIFIER --threads 1 --output out.csv --input ";
  std::string train = "levin finetune --model $BERT --threads 1 --output run --train ";
};

TEST_F(CappedCommand, RefusesAnEndlessLine) {
  for (const std::string& command :
       {split + "/dev/stdin", answer + "-", std::string("levin embed --model $BERT --threads 1")})
    EXPECT_THAT(capped("yes | tr -d '\\n' | " + command), HasSubstr("longer than the limit of 64.0 MiB"));
}

TEST_F(CappedCommand, RefusesWhatExpandsTooFar) {
  // A zstd frame of blocks that repeat one byte: 128 KiB of spaces, and then a line break.
  const std::string magic = "\x28\xb5\x2f\xfd";
  const std::string line = std::string("\x02\x00\x10 ", 4) + std::string("\x0a\x00\x00\n", 4);
  folder.write("a.zst", magic + std::string("\x00\x50", 2) + repeated(line, 100'000));
  EXPECT_THAT(capped(split + "a.zst"), HasSubstr("expands to over 1 GiB and 500 times its size"));
  folder.write("a.zst", magic + std::string("\x00\xb0", 2) + line);
  EXPECT_THAT(capped(split + "a.zst"), HasSubstr("limit of 2 GiB"));
}

TEST_F(CappedCommand, RefusesATableThatIsTooWide) {
  const std::string wide = repeated("a,", 3'000'000) + '\n';
  folder.write("a.csv", "text," + wide);
  EXPECT_THAT(capped(answer + "a.csv"), HasSubstr("more than 20000 columns"));
  folder.write("a.csv", "text,label\na,b\n" + wide);
  EXPECT_THAT(capped(answer + "a.csv"), HasSubstr(":3: the row has more than 20000"));
  EXPECT_THAT(capped(R"(seq -f '{"m%.0f": 1}' 1000000 | tr -d '\n' | sed 's/}{/,/g' >a.jsonl; )" + answer +
                     "a.jsonl"),
              HasSubstr("more than 20000"));
}

TEST_F(CappedCommand, RefusesAnEndlessRow) {
  EXPECT_THAT(capped(R"({ printf 'text,label\na,b\n"'; yes 'a b c d e f g h'; } | )" + answer + "-"),
              HasSubstr("within the limit of 64.0 MiB"));
}

TEST_F(CappedCommand, RefusesATableThatIsTooLong) {
  EXPECT_THAT(capped("{ echo text,label; yes a,b | head -n 20000001; } >a.csv; " + train + "a.csv"),
              HasSubstr("limit of 20000000 rows"));
}

TEST_F(CappedCommand, RefusesAHugeTarget) {
  folder.write("a.csv", "text,label\na,1\nb,2e15\n");
  EXPECT_THAT(capped(train + "a.csv --regression"), HasSubstr("below 1e+15"));
}

TEST_F(CappedCommand, RefusesHugeOrDeepJson) {
  copy_model();
  fs::resize_file(folder / "model/config.json", std::uintmax_t{4} << 30);
  EXPECT_THAT(capped(embed), HasSubstr("limit of 100"));
  folder.write("a.jsonl", R"({"text": "a", "x": )" + repeated("[", 1'000'000));
  EXPECT_THAT(capped(answer + "a.jsonl"), HasSubstr("deeper than 64"));
  EXPECT_THAT(with_weights("{" + repeated(std::string(1 << 20, ' '), 101)), HasSubstr("limit of 100"));
}

TEST_F(CappedCommand, RefusesImpossibleTensors) {
  const auto tensor = [](const std::string& type, const std::string& shape) {
    return fmt::format(R"({{"x": {{"dtype": "{}", "shape": [{}], "data_offsets": [0, 8]}}}})", type, shape);
  };
  const std::string data(8, '\x7f');
  EXPECT_THAT(with_weights(tensor("F32", repeated("1,", 32) + "2"), data), HasSubstr("more than 32 axes"));
  EXPECT_THAT(with_weights(tensor("F32", "4611686018427387905, 2"), data), HasSubstr("do not fit"));
  EXPECT_THAT(with_weights(tensor("I64", "1"), data), HasSubstr("does not fit in 32 bits"));
}

TEST_F(CappedCommand, RefusesOversizedRecords) {
  const auto with_record = [&](const std::string& payload) {
    folder.write("a.tfrecord", formats::frame_record(payload));
    return capped("levin evaluate --model $BERT --threads 1 --input a.tfrecord");
  };
  const auto example = [](std::size_t tokens, std::size_t targets) {
    using Ids = std::vector<std::int64_t>;
    return formats::encode_example({.integers = {{"input_ids", Ids(tokens, 2)},
                                                 {"input_mask", Ids(tokens, 1)},
                                                 {"segment_ids", Ids(tokens)},
                                                 {"masked_lm_positions", Ids(targets)},
                                                 {"masked_lm_ids", Ids(targets, 5)},
                                                 {"next_sentence_labels", {0}}},
                                    .floats = {{"masked_lm_weights", std::vector<float>(targets, 1)}}});
  };
  EXPECT_THAT(with_record(std::string(17 << 20, 'x')), HasSubstr("record 1 is larger than the limit of 16"));
  EXPECT_THAT(with_record(example(100'000, 1)), HasSubstr("24"));
  EXPECT_THAT(with_record(example(1, 2)), HasSubstr("more targets than tokens"));
}

TEST_F(CappedCommand, RefusesAnEndlessVocabulary) {
  EXPECT_THAT(capped("levin tokenize --vocab <(yes)"), HasSubstr("over 16777216 tokens"));
  EXPECT_THAT(capped("levin tokenize --vocab <(yes | tr -d '\\n')"), HasSubstr("limit of 4.0 KiB"));
}

TEST_F(CappedCommand, RefusesAHugeModel) {
  for (const auto& [key, limit] : {std::pair{"num_hidden_layers", 1024},
                                   {"hidden_size", 65536},
                                   {"intermediate_size", 262144},
                                   {"max_position_embeddings", 65536},
                                   {"type_vocab_size", 1024}}) {
    copy_model();
    EXPECT_THAT(capped(fmt::format(R"(sed -i -E 's/("{}": )[0-9]+/\1{}/' model/config.json; {})", key,
                                   3 * limit, embed)),
                HasSubstr(fmt::format("from 1 to {}", limit)));
  }
}

TEST_F(CappedCommand, RefusesHugeSettings) {
  EXPECT_THAT(capped("levin devices --config <(yes '# a')"), HasSubstr("limit of 1 MiB"));
  folder.write("a.toml", repeated("a.", 100'000) + "a = 1\n");
  EXPECT_THAT(capped("levin devices --config a.toml"), HasSubstr("over 256 parts"));
  EXPECT_THAT(capped(train + "t.csv --max-time 8000d"), HasSubstr("below 20 years"));
  EXPECT_THAT(capped(answer + "t.csv --threads 1025"), HasSubstr("at most 1024"));
}

}  // namespace
}  // namespace levin::testing
