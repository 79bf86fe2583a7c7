#include "levin/models/config.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "core/fail.hpp"
#include "models/folder_files.hpp"
#include "models/static.hpp"

namespace levin::models {
namespace {

struct Size {
  std::string_view name;
  int layers;
  int width;
};

constexpr std::array<Size, 6> kSizes{{{"tiny", 2, 128},
                                      {"mini", 4, 256},
                                      {"small", 4, 512},
                                      {"medium", 8, 512},
                                      {"base", 12, 768},
                                      {"large", 24, 1024}}};
constexpr int kHeadWidth = 64;

// The limits are far above real use. They keep a damaged file from asking for endless time or memory.
void expect_count(std::string_view what, int count, int limit) {
  if (count < 1 || count > limit) refuse("a model's {} must be from 1 to {}, not {}", what, limit, count);
}

}  // namespace

Config Config::of_size(std::string_view size, std::int32_t vocabulary_size) {
  for (const Size& known : kSizes) {
    if (known.name != size) continue;
    return {.vocabulary_size = vocabulary_size,
            .layers = known.layers,
            .width = known.width,
            .heads = known.width / kHeadWidth,
            .inner_width = 4 * known.width};
  }
  refuse("there is no model size '{}'; use tiny, mini, small, medium, base or large", size);
}

Config Config::modern_of_size(std::string_view size, std::int32_t vocabulary_size) {
  constexpr int kFewestHeads = 4;
  constexpr std::uint64_t kEvenLayers = 0x5555'5555'5555'5555;
  Config config = of_size(size, vocabulary_size);
  config.model_type = "modernbert";
  config.heads = std::max(config.heads, kFewestHeads);
  // The gate's three matrices get the parameters of BERT's two, and of its position table and pooler.
  const int rows = 2 * config.inner_width + (config.max_positions + config.width) / config.layers;
  config.inner_width = rows / 3 / kHeadWidth * kHeadWidth;
  config.token_types = 1;
  config.dropout = config.attention_dropout = 0;
  config.layer_norm_epsilon = 1e-5;
  config.modern = {.local_layers = kEvenLayers & ((std::uint64_t{1} << config.layers) - 1),
                   .window = 3,
                   .global_rotary_base = 10000,
                   .local_rotary_base = 100,
                   .head_reads_mean = true};
  return config;
}

void Config::check() const {
  expect_count("vocabulary size", vocabulary_size, 1 << 24);
  if (!is_static(*this)) expect_count("number of layers", layers, 1 << 10);
  if (bigrams != 0 &&
      (bigrams > kMostBigrams || !std::has_single_bit(static_cast<unsigned>(bigrams)) || bigrams < 0))
    refuse("a model's number of bigrams must be 0 or a power of two up to {}, not {}", kMostBigrams, bigrams);
  expect_count("width", width, 1 << 16);
  expect_count("number of heads", heads, width);
  expect_count("inner width", inner_width, 1 << 18);
  expect_count("number of positions", max_positions, kMostPositions);
  expect_count("number of token types", token_types, 1 << 10);
  if (embedding_width != 0) expect_count("embedding width", embedding_width, 1 << 16);
  expect_count("window", modern.window, kMostPositions);
  if (!(modern.global_rotary_base > 0 && modern.local_rotary_base > 0))
    refuse("a rotary base must be above 0");
  if (width % heads != 0) refuse("a model's width, {}, must be a multiple of its {} heads", width, heads);
  for (const double rate :
       {dropout, attention_dropout, classifier_dropout.value_or(0), modern.embedding_dropout.value_or(0)}) {
    if (!(rate >= 0 && rate < 1)) refuse("dropout must be at least 0 and below 1, not {}", rate);
  }
  if (!(layer_norm_epsilon > 0)) refuse("layer norm's epsilon must be above 0, not {}", layer_norm_epsilon);
  if (!(initializer_range >= 0 && initializer_range <= 1))
    refuse("the deviation of new weights must be from 0 to 1, not {}", initializer_range);
}

}  // namespace levin::models
