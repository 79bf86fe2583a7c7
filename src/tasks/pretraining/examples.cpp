#include "tasks/pretraining/examples.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "core/checksum.hpp"
#include "core/fail.hpp"
#include "core/numbers.hpp"
#include "tasks/pretraining/masking.hpp"
#include "tasks/pretraining/passages.hpp"

namespace levin::tasks {
namespace {

void expect_pairs(const StorePart& part) {
  constexpr std::string_view kRemedy = "or give `next_sentence = false` to use masked words alone";
  if (part.document_count() < 2) {
    refuse(
        "next-sentence pairs cannot be made from a single document; put an empty line between documents, {}",
        kRemedy);
  }
  if (part.sentence_count() == part.document_count()) {
    refuse(
        "next-sentence pairs cannot be made, because each of the {} documents has just one sentence; in a "
        "text file put "
        "empty lines only between documents, {}",
        part.document_count(), kRemedy);
  }
}

std::int64_t room_for_text(const Tokenizer& tokenizer, const ExampleOptions& options) {
  const std::span<const std::int32_t> none;
  const auto special =
      std::ssize(tokenizer.model_input(none, options.next_sentence ? std::optional(none) : std::nullopt).ids);
  if (options.sequence_length < special + 2)
    refuse("`sequence_length` must be at least {} with this tokenizer", special + 2);
  return options.sequence_length - special;
}

// Example i is cut around the i-th of a row of evenly spaced tokens, and each pass shifts that row. So a pass
// covers the corpus evenly with no list of examples in memory.
class StoreExamples final : public PretrainingData {
 public:
  StoreExamples(StorePart part, const ExampleOptions& options, Drawing drawing, std::int64_t least_examples)
      : PretrainingData(options.next_sentence),
        part_(std::move(part)),
        options_(options),
        drawing_(drawing),
        room_(room_for_text(part_.store().tokenizer(), options)),
        size_(std::max({divide_up(part_.token_count(), room_), part_.document_count(), least_examples})) {}

  std::int64_t size() const override { return size_; }
  const Tokenizer* tokenizer() const override { return &part_.store().tokenizer(); }

  std::uint64_t fingerprint() const override {
    return checksum(fmt::format("{} {} {} {} {} {}{}", part_.fingerprint(), options_.sequence_length,
                                options_.next_sentence, options_.mask_rate, options_.whole_words,
                                options_.short_rate, options_.always_mask ? " always" : ""));
  }

  MaskedText text(std::int64_t index, const Pass& pass) const override {
    if (index < 0 || index >= size_) refuse("there is no example {} among {}", index, size_);
    const std::uint64_t stream = drawing_ == Drawing::fixed ? 0 : random::draw64(pass.seed, pass.epoch);
    Draws draws(random::draw64(stream, index + 1));
    MaskedText text = tokens_of(choose_passage(anchor(index, Draws(stream).uniform()), draws));
    mask(text, *tokenizer(), options_, draws);
    return text;
  }

 private:
  std::int64_t anchor(std::int64_t index, double shift) const {
    const double spacing = static_cast<double>(part_.token_count()) / static_cast<double>(size_);
    const auto offset = static_cast<std::int64_t>((static_cast<double>(index) + shift) * spacing);
    return part_.token_at(std::min(offset, part_.token_count() - 1));
  }

  Passage choose_passage(std::int64_t anchor, Draws& draws) const {
    const std::int64_t length = draws.uniform() < options_.short_rate ? 2 + draws.below(room_ - 1) : room_;
    if (options_.next_sentence) {
      if (const auto pair = pair_passage(part_, anchor, length, room_ / 2, draws)) return *pair;
    }
    return single_passage(part_, anchor, length);
  }

  MaskedText tokens_of(const Passage& passage) const {
    const bool is_pair = passage.next_sentence != NextSentence::no_pair;
    std::vector<std::int32_t> first;
    std::vector<std::int32_t> second;
    append_tokens(part_.store(), passage.first, first);
    if (is_pair) append_tokens(part_.store(), passage.second, second);
    ModelInput input =
        tokenizer()->model_input(first, is_pair ? std::optional(std::span(second)) : std::nullopt);
    return {
        .ids = std::move(input.ids), .types = std::move(input.types), .next_sentence = passage.next_sentence};
  }

  StorePart part_;
  ExampleOptions options_;
  Drawing drawing_;
  std::int64_t room_;  // for text, beside [CLS] and [SEP]
  std::int64_t size_;
};

}  // namespace

Example PretrainingData::get(std::int64_t index, const Pass& pass) const {
  MaskedText masked = text(index, pass);
  Example example{.tokens = {{"input_ids", masked.ids}, {"token_type_ids", masked.types}},
                  .target_positions = std::move(masked.positions),
                  .targets = {{"labels", masked.targets}}};
  if (next_sentence_) example.values["next_sentence_label"] = static_cast<std::int32_t>(masked.next_sentence);
  return example;
}

std::unique_ptr<PretrainingData> examples_of(const StorePart& part, const ExampleOptions& options,
                                             Drawing drawing, std::int64_t least_examples) {
  options.check();
  if (part.token_count() == 0) refuse("the corpus holds no text");
  if (part.store().tokenizer().special().mask < 0)
    refuse("the tokenizer has no mask_token, with which to hide words");
  if (options.next_sentence) expect_pairs(part);
  return std::make_unique<StoreExamples>(part, options, drawing, least_examples);
}

std::unique_ptr<PretrainingData> examples_of(const TokenStore& store, const ExampleOptions& options,
                                             Drawing drawing) {
  return examples_of(StorePart(store), options, drawing);
}

std::string describe(const MaskedText& text, const Tokenizer& tokenizer) {
  const Vocabulary& vocabulary = tokenizer.vocabulary();
  std::vector<std::string> words;
  words.reserve(text.ids.size());
  for (const std::int32_t id : text.ids) words.push_back(vocabulary.token(id));
  for (std::size_t target = 0; target < text.positions.size(); ++target) {
    std::string& word = words.at(text.positions[target]);
    word = fmt::format("{{{}|{}}}", word, vocabulary.token(text.targets.at(target)));
  }
  if (text.next_sentence == NextSentence::follows) words.emplace_back("(the second part follows)");
  if (text.next_sentence == NextSentence::random) words.emplace_back("(the second part is random)");
  return fmt::format("{}", fmt::join(words, " "));
}

}  // namespace levin::tasks
