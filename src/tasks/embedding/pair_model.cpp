#include "tasks/embedding/pair_model.hpp"

#include "core/checksum.hpp"
#include "tasks/heads/metrics.hpp"

namespace levin::tasks {
namespace {

// From cosines to logits. Scores are noisy, and a steep loss on their order would chase the worst pairs.
constexpr double kContrastScale = 20;
constexpr double kRankingScale = 5;
constexpr double kNever = -1e4;

// Above 0, and exact in a float. Two texts that share one by chance only lose a negative.
float id_of(const Array& tokens) {
  return static_cast<float>(checksum(tokens.bytes()) % ((1U << 24U) - 1) + 1);
}

// From [examples, texts, ...].
Tensor text_at(const Tensor& x, std::int64_t text) {
  Shape shape = x.shape();
  shape.erase(shape.begin() + 1);
  return reshape(slice(x, 1, text, text + 1), shape);
}

/// The vectors [rows, texts, width] and ids [rows, texts] of the whole batch, and which rows are this part's.
struct WholeBatch {
  Tensor vectors;
  Tensor ids;
  Tensor places;

  /// The cross entropy with which each row's text `from` picks its text `to` among those of all rows, and
  /// among their negatives if asked. A candidate is left out if it is the query itself, or belongs with it
  /// in any row.
  Tensor contrast(std::int64_t from, std::int64_t to, bool with_negatives) const {
    const auto offered = [&](const Tensor& x) {
      std::vector<Tensor> texts{text_at(x, to)};
      for (std::int64_t text = 2; with_negatives && text < x.dim(1); ++text)
        texts.push_back(text_at(x, text));
      return texts.size() > 1 ? concatenate(texts, 0) : texts.front();
    };
    const Tensor candidates = offered(ids);                                   // [candidates]
    const Tensor queries = expand_dims(take(text_at(ids, from), places), 1);  // [examples, 1]
    const auto is_partner = [&](std::int64_t one, std::int64_t other) {
      return matmul(cast(equal(queries, text_at(ids, one)), DType::f32),
                    cast(equal(expand_dims(text_at(ids, other), 1), candidates), DType::f32)) > 0.0;
    };
    const Tensor is_excluded =
        equal(candidates, 0.0) | equal(candidates, queries) | is_partner(0, 1) | is_partner(1, 0);
    const Tensor is_target = equal(expand_dims(places, 1), arange(candidates.dim(0)));
    const Tensor logits = linear(take(text_at(vectors, from), places), offered(vectors)) * kContrastScale;
    return cross_entropy(where(is_excluded & logical_not(is_target), kNever, logits), places);
  }
};

// In both directions. The negatives are such only for the first text.
Loss in_batch_loss(const WholeBatch& all) {
  return mean((all.contrast(0, 1, true) + all.contrast(1, 0, false)) * 0.5);
}

// CoSENT (Su, 2022): of any two pairs, that with the higher score should have the higher cosine. It needs no
// scale for the scores.
Loss ranking_loss(const WholeBatch& all, const Tensor& scores) {
  const Tensor cosines = sum(text_at(all.vectors, 0) * text_at(all.vectors, 1), 1) * kRankingScale;  // [rows]
  const Tensor is_real = text_at(all.ids, 0) > 0.0;
  const Tensor is_lower = (scores < expand_dims(scores, 1)) & is_real & expand_dims(is_real, 1);
  const Tensor gaps = where(is_lower, cosines - expand_dims(cosines, 1), kNever);
  const Tensor loss = logsumexp(concatenate({full({1}, 0), reshape(gaps, {-1})}, 0));
  return mean(take(broadcast_to(loss, cosines.shape()), all.places));
}

}  // namespace

EncodedText encode_pair(const TextPair& pair, const std::string& prompt, const Tokenizer& tokenizer,
                        int sequence_length) {
  ModelInput joined;
  std::vector<std::int32_t> starts;
  std::vector<float> ids;
  for (const std::string& text : pair.texts) {
    starts.push_back(static_cast<std::int32_t>(joined.ids.size()));
    ids.push_back(0);
    if (text.empty()) continue;
    const auto [example, truncated] = encode({prompt + text}, tokenizer, sequence_length);
    ids.back() = id_of(example.tokens.at("input_ids"));
    std::ranges::copy(example.tokens.at("input_ids").values<std::int32_t>(), std::back_inserter(joined.ids));
    std::ranges::copy(example.tokens.at("token_type_ids").values<std::int32_t>(),
                      std::back_inserter(joined.types));
    joined.truncated = joined.truncated || truncated;
  }
  Example example = models::make_example(joined);
  example.values = {{"starts", starts}, {"text_ids", ids}};
  if (pair.score) example.values["score"] = static_cast<float>(*pair.score);
  return {std::move(example), joined.truncated};
}

PairModel::PairModel(const Scope& root, const models::Config& config, Pooling pooling)
    : encoder_(encoder_scope(root, config), config), pooling_(pooling) {}

Tensor PairModel::vectors(Step& step, const Batch& batch) const {
  const Batch texts = batch.split(batch["starts"]);
  const Tensor states = encoder_(step, texts);
  const Tensor pooled =
      pooling_ == Pooling::mean ? texts.mean_over_tokens(states) : texts.first_tokens(states);
  const Tensor unit = pooled / expand_dims(sqrt(sum(square(pooled), 1) + 1e-12), 1);
  return reshape(unit, {batch["starts"].dim(0), batch["starts"].dim(1), -1});
}

Loss PairModel::loss(Step& step, const Batch& batch) const {
  const WholeBatch all{step.gather(batch, vectors(step, batch)), step.gather(batch, batch["text_ids"]),
                       batch.places()};
  if (!batch.has("score")) return in_batch_loss(all);
  const Tensor own = take(all.vectors, all.places);
  step.track("cosines", Correlation(), {batch["score"], sum(text_at(own, 0) * text_at(own, 1), 1)});
  return ranking_loss(all, step.gather(batch, batch["score"]));
}

}  // namespace levin::tasks
