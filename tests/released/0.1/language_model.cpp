// A small causal transformer that learns a text byte by byte, and then goes on from its first bytes.
//
//     language_model TEXT_FILE [STEPS]

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <iterator>
#include <levin/levin.hpp>

namespace {

using levin::Tensor;

constexpr int kBytes = 256;
constexpr int kContext = 32;
constexpr int kWidth = 64;

// A layer is a struct with parameters and a function. Its gradient needs no code.
struct Block {
  explicit Block(levin::Scope place) : scope(std::move(place)) {}

  levin::Scope scope;
  levin::LayerNorm attention_norm{scope / "attention_norm", kWidth};
  levin::SelfAttention attention{scope / "attention", kWidth, {.heads = 2, .causal = true}};
  levin::Linear projection{scope / "projection", kWidth, kWidth};
  levin::LayerNorm inner_norm{scope / "inner_norm", kWidth};
  levin::Linear up{scope / "up", kWidth, 4 * kWidth};
  levin::Linear down{scope / "down", 4 * kWidth, kWidth};

  Tensor operator()(const levin::Step& step, Tensor x, const Tensor& segments) const {
    x = x + projection(attention(step, attention_norm(x), segments));
    return x + down(gelu(up(inner_norm(x))));
  }
};

struct LanguageModel {
  levin::Scope scope;
  levin::Embedding bytes{scope / "bytes", kBytes, kWidth};
  levin::Embedding positions{scope / "positions", kContext, kWidth};
  std::vector<Block> blocks{Block(scope / "blocks" / 0), Block(scope / "blocks" / 1)};
  levin::LayerNorm norm{scope / "norm", kWidth};

  // [rows, length, kBytes]. The output shares its weights with the input's embedding.
  Tensor logits(const levin::Step& step, const levin::Batch& batch) const {
    Tensor x = bytes(batch["byte"]) + positions(batch.positions());
    for (const Block& block : blocks) x = block(step, x, batch.segments());
    return linear(norm(x), bytes.weight);
  }

  levin::Loss loss(levin::Step& step, const levin::Batch& batch) const {
    return mean(cross_entropy(logits(step, batch), batch["next"]));
  }

  // The likeliest byte after each one.
  Tensor forward(levin::Step& step, const levin::Batch& batch) const { return argmax(logits(step, batch)); }
};

std::vector<std::int32_t> to_ids(std::string_view text) {
  std::vector<std::int32_t> ids;
  for (const char byte : text) ids.push_back(static_cast<unsigned char>(byte));
  return ids;
}

// Every stretch of the text, made only when it is asked for.
class Windows : public levin::Dataset {
 public:
  explicit Windows(std::string_view text) : text_(text) {}

  std::int64_t size() const override { return std::ssize(text_) - kContext; }

  levin::Example get(std::int64_t index, const levin::Pass& /*pass*/) const override {
    return {.tokens = {{"byte", to_ids(text_.substr(index, kContext))},
                       {"next", to_ids(text_.substr(index + 1, kContext))}}};
  }

 private:
  std::string_view text_;
};

std::string continue_text(const LanguageModel& model, std::string text, int count) {
  const levin::Predictor predict(model);
  for (int i = 0; i < count; ++i) {
    const std::string context = text.substr(text.size() - std::min<std::size_t>(text.size(), kContext));
    const levin::Prediction next = predict(levin::Example{.tokens = {{"byte", to_ids(context)}}});
    text += static_cast<char>(next.front().values<std::int32_t>().back());
  }
  return text;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 2) throw levin::InputError("usage: language_model TEXT_FILE [STEPS]");
  std::ifstream file(argv[1]);
  const std::string text(std::istreambuf_iterator<char>(file), {});
  if (text.size() <= kContext) throw levin::InputError("the text file is missing or too short");

  levin::Parameters parameters;
  const LanguageModel model{parameters.root()};
  const levin::Trainer trainer({
      .max_steps = argc > 2 ? std::strtoll(argv[2], nullptr, 10) : 2000,
      .batch_size = 8,
      .schedule = levin::cosine_schedule(0.1),
      .update = {.clip_norm = 1},
      .log_every = 100,
      .callbacks = {levin::show_progress(std::cerr), levin::show_model_summary(std::cerr)},
  });
  trainer.fit(model, levin::AdamW{.learning_rate = 5e-3}, Windows(text));
  std::cout << continue_text(model, text.substr(0, kContext), 80) << '\n';
} catch (const levin::Error& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
