// A TFRecord file of BERT's examples. With the heading "payload", the rest is one record, and gets its
// checksums.

#include "formats/tfrecord.hpp"

#include "fuzz/target.hpp"
#include "tasks/pretraining/records.hpp"

void levin::testing::fuzz(std::string_view input, const TempDir& folder) {
  static const auto tokenizer = Tokenizer::load(source_dir() / "tests/fixtures/text/store-v1/vocab.txt");
  const bool is_payload = take_heading(input) == "payload";
  const auto file =
      folder.write("in.tfrecord", is_payload ? formats::frame_record(input) : std::string(input));

  const auto examples = tasks::read_tfrecords({file}, tokenizer);
  for (std::int64_t index = 0; index < examples->size(); ++index) {
    tasks::describe(examples->text(index, {}), tokenizer);
    examples->get(index, {});
  }
}
