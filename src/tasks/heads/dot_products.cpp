#include "tasks/heads/dot_products.hpp"

#include <algorithm>

#include "levin/error.hpp"
#include "levin/layers.hpp"
#include "levin/run.hpp"

namespace levin::tasks {
namespace {

struct Products {
  Tensor candidates;

  Tensor forward(Step& /*step*/, const Batch& batch) const { return linear(batch["query"], candidates); }
};

std::vector<float> copy_of(std::span<const float> values) { return {values.begin(), values.end()}; }

}  // namespace

void dot_products(const Matrix& queries, const Matrix& candidates, int threads, const std::stop_token& stop,
                  const ProductSink& sink) {
  const Shape shape{static_cast<std::int64_t>(candidates.rows()),
                    static_cast<std::int64_t>(candidates.columns())};
  Parameters parameters;
  const Products model{parameters.root().parameter("candidates", shape, Init::zeros())};
  parameters.set("candidates", Array(copy_of(candidates.values()), shape));
  const Predictor predictor(model,
                            {{.kind = AcceleratorKind::cpu, .threads = threads}, precision_named("32")});

  constexpr std::size_t kQueriesAtOnce = 64;
  for (std::size_t done = 0; done < queries.rows();) {
    if (stop.stop_requested()) throw Interrupted();
    std::vector<Example> some;
    for (std::size_t row = done; row < std::min(done + kQueriesAtOnce, queries.rows()); ++row)
      some.push_back({.values = {{"query", copy_of(queries[row])}}});
    for (const Prediction& products : predictor(some)) sink(done++, products.front().values<float>());
  }
}

}  // namespace levin::tasks
