// Raw text, through decompression, decoding, its form, sentences and WordPiece. The heading is the form,
// after a "+" if bad lines are to be skipped.

#include "fuzz/target.hpp"
#include "levin/token_store.hpp"

void levin::testing::fuzz(std::string_view input, const TempDir& folder) {
  static const auto tokenizer = Tokenizer::load(source_dir() / "tests/fixtures/text/store-v1/vocab.txt");
  const std::string_view heading = take_heading(input);
  const bool skips = heading.starts_with('+');
  tokenizer.decode(tokenizer.with_special_tokens().encode(input));
  split_sentences(input);

  const Corpus corpus{.paths = {folder.write("in", input)},
                      .form = parse_corpus_form(heading.substr(skips ? 1 : 0)),
                      .skip_bad_lines = skips,
                      .threads = 1,
                      .text_column = heading.ends_with("table") ? "text" : ""};
  require(TokenStore::prepare(corpus, tokenizer, folder / "store").token_count() > 0);
}
