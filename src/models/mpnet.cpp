// MPNet (Song and others, 2020): RoBERTa without token types, and with a bias on the scores of attention that
// depends on the distance between two tokens. All layers share it.

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "core/fail.hpp"
#include "models/post_norm.hpp"

namespace levin::models {
namespace {

constexpr int kBuckets = 32;
constexpr int kReach = 128;

// transformers counts positions from 2, whatever the pad_token_id.
Config read_config(const formats::JsonObject& file) {
  if (file.get("relative_attention_num_buckets", kBuckets) != kBuckets)
    refuse("{}: Levin runs MPNet only with {} relative_attention_num_buckets", file.source(), kBuckets);
  Config config = read_bert_config(file);
  config.max_positions = std::max(config.max_positions, 2) - 2;
  config.token_types = 1;
  return config;
}

void write_config(const Config& config, formats::Json& file) {
  write_bert_config(config, file);
  file["max_position_embeddings"] = config.max_positions + 2;
  file["relative_attention_num_buckets"] = kBuckets;
  file.erase("type_vocab_size");
}

// As in T5: half of the buckets are for each direction. Near distances have one each, and then a bucket is
// wider by √2 than the one before.
int bucket_of(int distance) {
  constexpr int kExact = kBuckets / 4;
  const int size = std::abs(distance);
  const int wide = size < kExact ? size : kExact + std::ilogb(size * size / (kExact * kExact));
  return (distance > 0 ? kBuckets / 2 : 0) + std::min(wide, kBuckets / 2 - 1);
}

PostNormLayout layout() {
  return {.names = {.attention = "attention.attn",
                    .query = "q",
                    .key = "k",
                    .value = "v",
                    .attention_output = "attention.attn.o",
                    .attention_norm = "attention.LayerNorm"},
          .has_types = false,
          .first_position = 2};
}

EncoderLayers encoder(const Scope& scope, const Config& config) {
  const Embedding biases(scope / "encoder" / "relative_attention_bias", kBuckets, config.heads,
                         init_of(config));
  std::vector<std::int32_t> buckets;
  for (int distance = -kReach; distance <= kReach; ++distance) buckets.push_back(bucket_of(distance));
  PostNormLayout with_bias = layout();
  with_bias.attention_bias = [=] { return transpose(biases(constant(buckets)), {1, 0}); };
  return post_norm_encoder(scope, config, with_bias);
}

// The shared bias would favour some tokens. So all scores are one power of two, so large that adding the bias
// does not change it in 32 bits or in bf16.
MeanHead mean_head(const Config& config) {
  MeanHead head = post_norm_mean_head(config, layout(), PoolerKind::tanh);
  std::vector<float> bias(config.width);
  for (std::size_t first = 0; first < bias.size(); first += config.width / config.heads)
    bias[first] = 0x1p18F;
  for (const char* part : {"q", "k"})
    head.weights.at(fmt::format("mpnet.encoder.layer.{}.attention.attn.{}.bias", config.layers, part)) = bias;
  return head;
}

}  // namespace

Family mpnet_family() {
  Family family = post_norm_family("mpnet", "MPNet", "mpnet");
  family.read_config = read_config;
  family.write_config = write_config;
  family.encoder = encoder;
  family.mean_head = mean_head;
  family.takes_types = false;
  return family;
}

}  // namespace levin::models
