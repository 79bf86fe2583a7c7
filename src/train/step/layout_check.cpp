#include "train/step/layout_check.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "train/step/host_run.hpp"
#include "train/step/rows.hpp"

namespace levin::train {
namespace {

using Plans = std::vector<nn::PartPlan>;
using Numbers = std::vector<double>;

constexpr std::int64_t kExamples = 4;

// Rounding moves a figure by about a millionth.
constexpr double kRelativeTolerance = 3e-5;
constexpr double kAbsoluteTolerance = 2e-6;

// The shortest, in which a neighbour shows most.
std::vector<Example> sample_of(std::span<const Example> examples) {
  std::vector<Example> sample(examples.begin(), examples.end());
  std::erase_if(sample,
                [](const Example& example) { return example.values.empty() && example.tokens.empty(); });
  std::ranges::stable_sort(sample, {}, [](const Example& own) {
    return own.tokens.empty() ? 0 : own.tokens.begin()->second.size();
  });
  for (std::size_t next = 0; !sample.empty() && sample.size() < kExamples; ++next)
    sample.push_back(Example(sample[next]));
  if (!sample.empty()) sample.resize(kExamples);
  return sample;
}

// A model's own may be zeros, which hide everything. These keep the examples' values well apart.
Array random_weights(const nn::Parameter& parameter, const graph::TraceNotes& notes) {
  const Shape& shape = parameter.shape();
  double bound =
      shape.size() < 2 ? 0.1 : std::sqrt(6.0 * shape[0] / static_cast<double>(element_count(shape)));
  if (std::ranges::count(notes.choices, parameter.name(), &graph::TraceNotes::Choice::table) > 0) bound = 1;
  const bool is_gain = parameter.init().kind == Init::Kind::constant && parameter.init().scale != 0;
  Array values = nn::Parameter(parameter.name(), shape, Init::uniform(is_gain ? 0.1 : bound), 0).get();
  for (float& value : values.mutable_values<float>()) value += is_gain ? 1 : 0;
  return values;
}

struct Outcome {
  Numbers totals;             // A sum and a weight for each term of the loss and the logs.
  std::vector<Numbers> rows;  // Of each result or tracked tensor, in the order of the examples.
  std::vector<Numbers> sums;  // Of what the model sums over the batch.

  std::vector<Numbers> figures() const {
    std::vector<Numbers> all = rows;
    all.insert(all.end(), sums.begin(), sums.end());
    for (std::size_t i = 0; i < totals.size(); i += 2)
      all.push_back({totals[i + 1] == 0 ? 0 : totals[i] / totals[i + 1]});
    return all;
  }
};

bool agree(const Numbers& a, const Numbers& b) {
  double largest = 0;
  for (const double value : a) largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
  // What is not finite fails in a run too, and says why there.
  return std::ranges::equal(a, b, [&](double x, double y) {
    return !(std::abs(x - y) > kRelativeTolerance * largest + kAbsoluteTolerance);
  });
}

void add_to(Numbers& totals, const Array& values, std::size_t first = 0) {
  totals.resize(std::max<std::size_t>(totals.size(), first + values.size()));
  for (std::int64_t i = 0; i < values.size(); ++i) totals[first + i] += values.at(i);
}

class Trial {
 public:
  Trial(graph::Backend& host, const Model& model, Purpose purpose, std::vector<Example> sample)
      : host_(host),
        model_(model),
        purpose_(purpose),
        sample_(std::move(sample)),
        contents_(nn::inspect(sample_)) {}

  const nn::BatchContents& contents() const { return contents_; }
  const std::vector<std::string>& mixing() const { return mixing_; }

  /// Nothing if the model refuses these shapes, as it then would in a run.
  std::optional<std::vector<Numbers>> figures_in(const Plans& plans) try {
    Outcome outcome;
    for (const nn::PartPlan& plan : plans) add_part(plan, plans.size() > 1, outcome);
    return outcome.figures();
  } catch (const InputError&) {
    return std::nullopt;
  }

 private:
  // A part takes sums over the batch from the last layout that had all of it.
  void add_part(const nn::PartPlan& plan, bool is_part, Outcome& outcome) {
    const HostBatch batch(sample_, plan);
    nn::StepRecord record{.training = purpose_ == Purpose::train, .seed = 1U};
    std::vector<Tensor> sums;
    std::vector<Tensor> totals;
    std::vector<Tensor> results;
    if (purpose_ == Purpose::predict) {
      results = record.trace_forward(model_, batch.inputs());
    } else {
      record.sum_over_batch = [&](const Tensor& own) {
        sums.push_back(own);
        return is_part && sums.size() <= whole_sums_.size() ? constant(whole_sums_[sums.size() - 1]) : own;
      };
      Loss all = record.trace_loss(model_, batch.inputs());
      for (const auto& [name, value] : record.logs) all = all + value;
      for (const Loss::Term& term : all.terms) totals.insert(totals.end(), {term.sum, term.weight});
      for (const nn::TrackedMetric& metric :
           record.training ? std::span<nn::TrackedMetric>() : record.metrics)
        results.insert(results.end(), metric.tensors.begin(), metric.tensors.end());
    }
    if (mixing_.empty()) mixing_ = record.notes.mixing;
    if (mixing_.empty()) return;

    std::vector<Tensor> roots = sums;
    roots.insert(roots.end(), totals.begin(), totals.end());
    for (const Tensor& result : results) roots.insert(roots.end(), {result, row_keys(result, "a result")});
    const std::vector<Array> arrays = batch.compute(
        host_, roots, [&](const nn::Parameter& own) { return random_weights(own, record.notes); });
    if (!is_part) whole_sums_.assign(arrays.begin(), arrays.begin() + std::ssize(sums));
    outcome.sums.resize(sums.size());
    outcome.rows.resize(results.size());
    auto next = arrays.begin();
    for (Numbers& sum : outcome.sums) add_to(sum, *next++);
    for (std::size_t i = 0; i < totals.size(); ++i) add_to(outcome.totals, *next++, i);
    for (Numbers& rows : outcome.rows) {
      add_to(rows, Rows(next[0], next[1], contents_.sizes).all(), rows.size());
      next += 2;
    }
  }

  graph::Backend& host_;
  const Model& model_;
  Purpose purpose_;
  std::vector<Example> sample_;
  nn::BatchContents contents_;
  std::vector<std::string> mixing_;
  std::vector<Array> whole_sums_;
};

// With padding after the tokens: in one row from the last example to the first, or each in a row of its own.
nn::PartPlan repacked(const nn::BatchContents& contents, bool in_rows) {
  constexpr std::int64_t kPadding = 3;
  nn::PartPlan plan = exact_plan(contents, 0, kExamples);
  nn::BatchLayout& layout = plan.layout;
  const std::int64_t row = contents.sizes.back().tokens + kPadding;
  for (std::int64_t i = 0; i < kExamples; ++i) {
    std::int64_t& offset = plan.shares[0].offsets[i];
    offset = in_rows ? i * row : layout.length - offset - contents.sizes[i].tokens;
  }
  layout.rows = in_rows ? kExamples : 1;
  layout.length = in_rows ? row : layout.length + kPadding;
  layout.targets += kPadding;
  return plan;
}

}  // namespace

void expect_same_in_any_layout(graph::Backend& host, const Model& model, std::span<const Example> examples,
                               const LayoutUse& use) {
  std::vector<Example> sample = sample_of(examples);
  if (sample.empty()) return;
  const bool has_tokens = !sample[0].tokens.empty();
  if (!has_tokens && !use.is_padded && !use.is_split) return;
  Trial trial(host, model, use.purpose, std::move(sample));
  const nn::BatchContents& contents = trial.contents();
  const auto expected = trial.figures_in({exact_plan(contents, 0, kExamples)});
  if (!expected || trial.mixing().empty()) return;

  const auto expect_same = [&](const Plans& plans, std::string_view cause, std::string_view advice) {
    const auto found = trial.figures_in(plans);
    if (!found || std::ranges::equal(*expected, *found, agree)) return;
    refuse("the model's result depends on {}. Look at {}. {}", cause, fmt::join(trial.mixing(), ", and at "),
           advice);
  };
  for (const bool in_rows : {false, true}) {
    if (!has_tokens) break;
    expect_same({repacked(contents, in_rows)},
                "how its examples are packed: a row of tokens holds several, and padding",
                "These keep examples apart: shift, conv1d, cumsum, LSTM, attention, and Batch's positions, "
                "first_tokens, last_tokens and mean_over_tokens");
  }
  if (use.is_padded) {
    nn::PartPlan padded = exact_plan(contents, 0, kExamples);
    padded.layout.examples += 2;
    expect_same(
        {padded}, "the empty examples that fill its batch up to a usual size",
        "Take means with mean(), rather than by the size of an axis; where examples meet, use Step::gather");
  }
  if (use.is_split) {
    expect_same({exact_plan(contents, 0, 1), exact_plan(contents, 1, kExamples - 1)},
                "how its batch is split among parts (`update.accumulate`), devices and workers",
                "Where examples meet, as with in-batch negatives, take them from Step::gather");
  }
}

}  // namespace levin::train
