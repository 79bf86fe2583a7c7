#include "levin/bert/config.hpp"

#include <array>

#include "bert/folder_files.hpp"
#include "core/fail.hpp"

namespace levin::bert {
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

void Config::check() const {
  expect_count("vocabulary size", vocabulary_size, 1 << 24);
  expect_count("number of layers", layers, 1 << 10);
  expect_count("width", width, 1 << 16);
  expect_count("number of heads", heads, width);
  expect_count("inner width", inner_width, 1 << 18);
  expect_count("number of positions", max_positions, kMostPositions);
  expect_count("number of token types", token_types, 1 << 10);
  if (width % heads != 0) refuse("a model's width, {}, must be a multiple of its {} heads", width, heads);
  for (const double rate : {dropout, attention_dropout}) {
    if (!(rate >= 0 && rate < 1)) refuse("dropout must be at least 0 and below 1, not {}", rate);
  }
  if (!(layer_norm_epsilon > 0)) refuse("layer norm's epsilon must be above 0, not {}", layer_norm_epsilon);
  if (!(initializer_range >= 0 && initializer_range <= 1))
    refuse("the deviation of new weights must be from 0 to 1, not {}", initializer_range);
}

}  // namespace levin::bert
