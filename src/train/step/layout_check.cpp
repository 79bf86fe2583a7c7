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

using FieldNames = std::set<std::string>;

// No field has this name.
constexpr const char* kTargetPositions = "";

FieldNames fields_of(const Example& example) {
  FieldNames names;
  if (!example.targets.empty()) names.insert(kTargetPositions);
  for (const auto* fields : {&example.values, &example.tokens, &example.targets}) {
    for (const auto& [name, array] : *fields) names.insert(name);
  }
  return names;
}

bool differ_in(const std::string& field, const Example& a, const Example& b) {
  for (const auto kind : {&Example::values, &Example::tokens, &Example::targets}) {
    const auto own = (a.*kind).find(field);
    if (own != (a.*kind).end()) return !(b.*kind).contains(field) || own->second != (b.*kind).at(field);
  }
  return a.target_positions != b.target_positions;
}

// The shortest come first, as a neighbour shows most in those.
std::vector<const Example*> by_length(std::span<const Example> examples) {
  std::vector<const Example*> sorted;
  for (const Example& example : examples) {
    if (!example.values.empty() || !example.tokens.empty()) sorted.push_back(&example);
  }
  std::ranges::stable_sort(sorted, {}, [](const Example* own) {
    return own->tokens.empty() ? 0 : own->tokens.begin()->second.size();
  });
  return sorted;
}

// The first example, and those that differ from it in any of `alike`, from which such fields are then taken.
// The next ones fill the sample up, and after those copies. The order stays.
std::vector<Example> sample_of(std::span<const Example* const> examples, FieldNames& alike) {
  std::multiset<std::int64_t> chosen{0};
  for (std::int64_t i = 1; i < std::ssize(examples) && chosen.size() < kExamples; ++i) {
    const auto differs = [&](const std::string& field) {
      return differ_in(field, *examples[0], *examples[i]);
    };
    if (std::erase_if(alike, differs) > 0) chosen.insert(i);
  }
  for (std::int64_t i = 1; chosen.size() < kExamples; ++i) {
    if (i >= std::ssize(examples) || !chosen.contains(i)) chosen.insert(i % std::ssize(examples));
  }
  std::vector<Example> sample;
  for (const std::int64_t index : chosen) sample.push_back(*examples[index]);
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

// The model's trace in one layout.
struct Trace {
  nn::StepRecord record;
  std::vector<Tensor> totals;
  std::vector<Tensor> results;

  std::vector<Tensor> roots() const {
    std::vector<Tensor> all = record.own_sums;
    all.insert(all.end(), totals.begin(), totals.end());
    for (const Tensor& result : results) all.insert(all.end(), {result, row_keys(result, "a result")});
    return all;
  }
};

class Trial {
 public:
  Trial(graph::Backend& host, const Model& model, Purpose purpose, std::vector<Example> sample)
      : host_(host),
        model_(model),
        purpose_(purpose),
        sample_(std::move(sample)),
        contents_(nn::inspect(sample_)) {}

  const nn::BatchContents& contents() const { return contents_; }

  /// The operations that work along an axis of the batch, and the constants that differ in the two layouts.
  std::vector<std::string> suspects(const nn::BatchLayout& exact, const nn::BatchLayout& padded) const {
    std::vector<std::string> found;
    try {
      const Trace first = trace(nn::BatchInputs(exact), false);
      found = first.record.notes.mixing;
      const auto others = users_constants(trace(nn::BatchInputs(padded), false).roots());
      for (const auto& [value, place] : users_constants(first.roots())) {
        if (others.contains(value)) continue;
        found.push_back("the size of an axis, " + graph::describe(place));
        break;
      }
    } catch (const InputError&) {
      return found;  // The model refuses these shapes, as it then would in a run.
    }
    return found;
  }

  /// Nothing if the model refuses these shapes. The first call must have the whole sample without padding.
  std::optional<std::vector<Numbers>> figures_in(const Plans& plans) try {
    Outcome outcome;
    for (const nn::PartPlan& plan : plans) add_part(plan, plans.size() > 1, outcome);
    return outcome.figures();
  } catch (const InputError&) {
    return std::nullopt;
  }

 private:
  // A part takes its sums over the batch from the first layout.
  Trace trace(const nn::BatchInputs& batch, bool is_part) const {
    Trace traced{{.training = purpose_ == Purpose::train, .seed = 1U}};
    nn::StepRecord& record = traced.record;
    if (purpose_ == Purpose::predict) {
      traced.results = record.trace_forward(model_, batch);
      return traced;
    }
    record.sum_over_batch = [this, is_part](const Tensor& own, std::size_t number) {
      return is_part && number < whole_sums_.size() ? constant(whole_sums_[number]) : own;
    };
    Loss all = record.trace_loss(model_, batch);
    for (const auto& [name, value] : record.logs) all = all + value;
    for (const Loss::Term& term : all.terms)
      traced.totals.insert(traced.totals.end(), {term.sum, term.weight});
    for (const nn::TrackedMetric& metric : record.training ? std::span<nn::TrackedMetric>() : record.metrics)
      traced.results.insert(traced.results.end(), metric.tensors.begin(), metric.tensors.end());
    return traced;
  }

  void add_part(const nn::PartPlan& plan, bool is_part, Outcome& outcome) {
    const HostBatch batch(sample_, plan);
    const Trace traced = trace(batch.inputs(), is_part);
    const std::vector<Array> arrays = batch.compute(host_, traced.roots(), [&](const nn::Parameter& own) {
      return random_weights(own, traced.record.notes);
    });
    outcome.sums.resize(traced.record.own_sums.size());
    if (whole_sums_.empty()) whole_sums_.assign(arrays.begin(), arrays.begin() + std::ssize(outcome.sums));
    outcome.rows.resize(traced.results.size());
    auto next = arrays.begin();
    for (std::size_t i = 0; i < outcome.sums.size(); ++i) {
      add_to(outcome.sums[i], *next++);
      // In a padded batch, zeros follow the gathered rows.
      if (i < whole_sums_.size()) outcome.sums[i].resize(whole_sums_[i].size());
    }
    for (std::size_t i = 0; i < traced.totals.size(); ++i) add_to(outcome.totals, *next++, i);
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

nn::PartPlan with_empty_examples(nn::PartPlan plan) {
  plan.layout.examples += 2;
  plan.layout.all_examples += 2;
  return plan;
}

void compare_layouts(graph::Backend& host, const Model& model, std::vector<Example> sample,
                     const LayoutUse& use) {
  const bool has_tokens = !sample[0].tokens.empty();
  const bool is_prediction = use.purpose == Purpose::predict;
  if (!has_tokens && !use.is_padded && !use.is_split && !is_prediction) return;
  Trial trial(host, model, use.purpose, std::move(sample));
  const nn::BatchContents& contents = trial.contents();
  const nn::PartPlan exact = exact_plan(contents, 0, kExamples);
  const std::vector<std::string> suspects =
      trial.suspects(exact.layout, with_empty_examples(has_tokens ? repacked(contents, true) : exact).layout);
  if (suspects.empty()) return;
  const auto expected = trial.figures_in({exact});
  if (!expected) return;

  const auto expect_same = [&](const Plans& plans, std::string_view cause, std::string_view advice) {
    const auto found = trial.figures_in(plans);
    if (!found || std::ranges::equal(*expected, *found, agree)) return;
    refuse("the model's result depends on {}. Look at {}. {}", cause, fmt::join(suspects, ", and at "),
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
    expect_same(
        {with_empty_examples(exact)}, "the empty examples that fill its batch up to a usual size",
        "Take means with mean(), rather than by the size of an axis; where examples meet, use Step::gather");
  }
  const Plans parts{exact_plan(contents, 0, 1), exact_plan(contents, 1, kExamples - 1)};
  if (is_prediction) {
    expect_same(parts, "which examples share a batch", "A prediction is of one example alone");
  } else if (use.is_split) {
    expect_same(parts, "how its batch is split among parts (`update.accumulate`), devices and workers",
                "Where examples meet, as with in-batch negatives, take them from Step::gather");
  }
}

}  // namespace

std::map<double, graph::Place> users_constants(std::span<const Tensor> roots) {
  std::map<double, graph::Place> constants;
  for (const graph::NodePtr& node : graph::nodes_behind(roots)) {
    if (node->op != graph::Op::splat || node->place.line.file == nullptr) continue;
    if (node->results[0].dtype == DType::f32 && !std::isnan(node->attributes.value))
      constants.emplace(node->attributes.value, node->place);
  }
  return constants;
}

void LayoutCheck::expect_same_in_any_layout(graph::Backend& host, const Model& model,
                                            std::span<const Example> examples, const LayoutUse& use) {
  if (alike_fields_ && alike_fields_->empty()) return;
  const std::vector<const Example*> sorted = by_length(examples);
  if (sorted.empty()) return;
  FieldNames alike = alike_fields_ ? *alike_fields_ : fields_of(*sorted[0]);
  std::vector<Example> sample = sample_of(sorted, alike);
  if (alike == alike_fields_) return;
  compare_layouts(host, model, std::move(sample), use);
  alike_fields_ = std::move(alike);
}

}  // namespace levin::train
