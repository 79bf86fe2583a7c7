#include "tasks/classification/self_training.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "tasks/heads/matrix.hpp"
#include "tasks/inference/scores.hpp"

namespace levin::tasks {
namespace {

// Against divisions by zero, where all texts are alike or a class has none.
constexpr float kTiny = 1e-6F;

std::vector<float> mean_of(std::span<const Array> rows) {
  std::vector<float> mean(rows.front().size());
  for (const Array& row : rows) add_scaled(mean, 1 / static_cast<float>(rows.size()), row.values<float>());
  return mean;
}

Matrix transposed(const Matrix& matrix) {
  Matrix result(matrix.columns(), matrix.rows());
  for (std::size_t i = 0; i < matrix.rows(); ++i) {
    for (std::size_t j = 0; j < matrix.columns(); ++j) result[j][i] = matrix[i][j];
  }
  return result;
}

// Of each row of `a` with each row of `b`.
Matrix products(const Matrix& a, const Matrix& b) {
  Matrix result(a.rows(), b.rows());
  for (std::size_t i = 0; i < a.rows(); ++i) {
    for (std::size_t j = 0; j < b.rows(); ++j) result[i][j] = dot(a[i], b[j]);
  }
  return result;
}

void add_rows(Matrix& sum, float factor, const Matrix& other) {
  for (std::size_t row = 0; row < sum.rows(); ++row) add_scaled(sum[row], factor, other[row]);
}

/// A head on the centred features, with its logits for them.
struct Head {
  Matrix weight;  ///< [classes, width]
  std::vector<float> bias;
  Matrix logits;  ///< [rows, classes]

  Head(Matrix weights, std::vector<float> biases, const Matrix& features)
      : weight(std::move(weights)), bias(std::move(biases)), logits(products(features, weight)) {
    for (std::size_t row = 0; row < logits.rows(); ++row) add_scaled(logits[row], 1, bias);
  }

  /// The root mean square of the logits about their row's mean.
  float spread() const {
    double variance = 0;
    for (std::size_t row = 0; row < logits.rows(); ++row) variance += variance_of(logits[row]);
    return std::max(static_cast<float>(std::sqrt(variance / static_cast<double>(logits.rows()))), kTiny);
  }

  void add(float factor, const Head& other) {
    add_rows(weight, factor, other.weight);
    add_scaled(bias, factor, other.bias);
    add_rows(logits, factor, other.logits);
  }

  void scale(float factor) {
    for (Matrix* matrix : {&weight, &logits}) {
      for (std::size_t row = 0; row < matrix->rows(); ++row) {
        for (float& value : (*matrix)[row]) value *= factor;
      }
    }
    for (float& value : bias) value *= factor;
  }

  void shift(std::span<const float> by_class) {
    add_scaled(bias, 1, by_class);
    for (std::size_t row = 0; row < logits.rows(); ++row) add_scaled(logits[row], 1, by_class);
  }
};

/// The means of the rows that were added to each class.
class Classes {
 public:
  Classes(std::size_t count, std::size_t width) : sums_(count, width), sizes_(count, kTiny) {}

  void add(std::span<const float> row, std::size_t id, float weight) {
    add_scaled(sums_[id], weight, row);
    sizes_[id] += weight;
  }

  const std::vector<float>& sizes() const { return sizes_; }

  /// [classes, width]
  Matrix means() const {
    Matrix means(sums_.rows(), sums_.columns());
    for (std::size_t id = 0; id < sizes_.size(); ++id) add_scaled(means[id], 1 / sizes_[id], sums_[id]);
    return means;
  }

 private:
  Matrix sums_;
  std::vector<float> sizes_;
};

// From the last rows of `features`, which are as many as the `labels`.
void add_labelled(Classes& classes, const Matrix& features, std::span<const int> labels, float weight) {
  for (std::size_t i = 0; i < labels.size(); ++i)
    classes.add(features[features.rows() - labels.size() + i], labels[i], weight);
}

// The inverse of the covariance within `classes`, to which all of the centred `features` were added. It is
// shrunk far towards a sphere, so it turns down only the few directions in which all classes vary much, such
// as a text's length.
Matrix precision_within(const Classes& classes, const Matrix& features) {
  constexpr float kShrinkage = 5;
  const std::size_t width = features.columns();
  const Matrix means = classes.means();
  ThreadPool threads(1);
  Matrix covariance = gram(transposed(features), threads);
  float trace = 0;
  for (std::size_t i = 0; i < width; ++i) {
    const float total = covariance[i][i];
    for (std::size_t id = 0; id < means.rows(); ++id)
      add_scaled(covariance[i], -classes.sizes()[id] * means[id][i], means[id]);
    // Where no class varies at all, what is left is rounding, and may be negative.
    trace += std::max(covariance[i][i], total / 100);
    for (float& value : covariance[i]) value /= static_cast<float>(features.rows());
  }
  const float variance = std::max(trace / static_cast<float>(features.values().size()), kTiny);
  for (std::size_t i = 0; i < width; ++i) covariance[i][i] += kShrinkage * variance;
  return inverse(std::move(covariance), threads);
}

// The texts without labels count by the head's scores.
Classes classes_by(const Head& head, const Matrix& features, std::span<const int> labels,
                   float label_weight) {
  constexpr float kLeastScore = 1e-4F;  // Most classes get less of a row, and are spared the work.
  const std::size_t count = head.bias.size();
  Classes classes(count, features.columns());
  for (std::size_t row = 0; row < features.rows() - labels.size(); ++row) {
    std::vector<float> logits(count);
    add_scaled(logits, pseudo_label_sharpness(count), head.logits[row]);
    const std::vector<double> scores = scores_of(logits, ScoreFunction::softmax);
    for (std::size_t id = 0; id < count; ++id) {
      if (scores[id] > kLeastScore) classes.add(features[row], id, static_cast<float>(scores[id]));
    }
  }
  add_labelled(classes, features, labels, label_weight);
  return classes;
}

Head discriminant(const Matrix& means, const Matrix& precision, const Matrix& features) {
  Matrix weight = products(means, precision);
  std::vector<float> bias(means.rows());
  for (std::size_t id = 0; id < bias.size(); ++id) bias[id] = -dot(weight[id], means[id]) / 2;
  return {std::move(weight), std::move(bias), features};
}

// Without these, a large class would be cut up to fill the small ones.
std::vector<float> log_priors(std::vector<float> sizes) {
  const float largest = std::ranges::max(sizes);
  for (float& size : sizes)
    size = std::log(std::max(size, 1.0F) / largest) / pseudo_label_sharpness(sizes.size());
  return sizes;
}

// `first` has a spread of 1, and so has the result, but for its classes' sizes.
Head self_trained(const Head& first, const Matrix& features, std::span<const int> labels) {
  constexpr int kRounds = 5;
  constexpr float kShareOfFirst = 0.3F;
  const float label_weight = weight_of_a_label(features.rows() - labels.size(), labels.size());
  const Matrix precision = precision_within(classes_by(first, features, labels, 1), features);
  Head head = first;
  for (int round = 0; round < kRounds; ++round) {
    const Classes classes = classes_by(head, features, labels, label_weight);
    head = discriminant(classes.means(), precision, features);
    head.scale(1 / head.spread());
    head.add(kShareOfFirst, first);
    head.scale(1 / head.spread());
    head.shift(log_priors(classes.sizes()));
  }
  return head;
}

// Self-training says nothing of a class that the texts lack. Such a class keeps its weights of `first`, moved
// only as the other classes were on average.
LinearHead with_absent_classes_of(const LinearHead& first, LinearHead head, const std::vector<int>& absent) {
  const std::size_t classes = head.bias.size();
  for (const auto part : {&LinearHead::weight, &LinearHead::bias}) {
    const std::size_t width = (head.*part).size() / classes;
    const auto before = [&](std::size_t id) {
      return (first.*part).values<float>().subspan(id * width, width);
    };
    const auto after = [&](std::size_t id) {
      return (head.*part).mutable_values<float>().subspan(id * width, width);
    };
    std::vector<float> move(width);
    for (std::size_t id = 0; id < classes; ++id) {
      if (std::ranges::binary_search(absent, id)) continue;
      const float share = 1 / static_cast<float>(classes - absent.size());
      add_scaled(move, share, after(id));
      add_scaled(move, -share, before(id));
    }
    for (const int id : absent) std::ranges::transform(before(id), move, after(id).begin(), std::plus());
  }
  return head;
}

}  // namespace

std::vector<std::int64_t> class_sizes(const LinearHead& head, std::span<const Array> features) {
  std::vector<std::int64_t> sizes(head.bias.size());
  for (const Array& row : features) ++sizes[head.likeliest(row)];
  return sizes;
}

std::vector<int> absent_classes(std::span<const std::int64_t> sizes) {
  constexpr std::int64_t kTimesSmaller = 10;
  const std::int64_t texts = std::reduce(sizes.begin(), sizes.end());
  std::vector<int> absent;
  for (int id = 0; id < std::ssize(sizes); ++id) {
    if (kTimesSmaller * sizes[id] * std::ssize(sizes) < texts) absent.push_back(id);
  }
  return absent;
}

LinearHead head_of_directions(const Array& directions, std::span<const Array> features) {
  LinearHead head{directions, Array(DType::f32, {directions.shape()[0]})};
  const std::vector<float> at_mean = head.logits(mean_of(features));
  add_scaled(head.bias.mutable_values<float>(), -1, at_mean);
  return head;
}

LinearHead self_train(const LinearHead& head, std::span<const Array> features, std::span<const int> labels) {
  const std::size_t classes = head.bias.size();
  const std::vector<float> mean = mean_of(features);
  Matrix centred(features);
  centred.centre();
  Matrix weight(classes, mean.size());
  for (std::size_t id = 0; id < classes; ++id)
    std::ranges::copy(head.weight.values<float>().subspan(id * mean.size(), mean.size()), weight[id].begin());
  Head first(std::move(weight), head.logits(mean), centred);
  first.scale(1 / first.spread());
  const Head last = self_trained(first, centred, labels);

  LinearHead result = head;
  std::ranges::copy(last.weight.values(), result.weight.mutable_values<float>().begin());
  for (std::size_t id = 0; id < classes; ++id)
    result.bias.mutable_values<float>()[id] = last.bias[id] - dot(last.weight[id], mean);
  return result;
}

LinearHead learn_from_names(std::span<const Array> names, const Array& directions,
                            std::span<const Array> features) {
  constexpr float kUsualLead = 0.5F;
  constexpr float kTextsOfAClassForHalf = 3;
  // Features have one length, so the largest product is that with the nearest name.
  Matrix centred_names(names);
  centred_names.centre();
  const std::vector weights(centred_names.values().begin(), centred_names.values().end());
  LinearHead nearest{Array(weights, directions.shape()), Array(DType::f32, {std::ssize(names)})};
  nearest.scale(1 / spread_of(head_of_directions(nearest.weight, features), features));

  // How far the mean text favours one name, in units of how much the texts differ.
  const float lead = std::ranges::max(nearest.logits(mean_of(features)));
  const float by_lead = std::clamp(0.9F - 0.4F * (lead - kUsualLead), 0.15F, 0.9F);
  const float of_a_class = static_cast<float>(features.size()) / static_cast<float>(names.size());
  const LinearHead head = mixed(nearest, self_train(head_of_directions(directions, features), features, {}),
                                by_lead * of_a_class / (of_a_class + kTextsOfAClassForHalf));
  return with_absent_classes_of(nearest, head, absent_classes(class_sizes(head, features)));
}

float pseudo_label_sharpness(std::size_t classes) {
  return 4 * std::pow(static_cast<float>(classes) / 4, 0.25F);
}

float weight_of_a_label(std::size_t pseudo_labels, std::size_t labels) {
  return labels == 0 ? 0
                     : std::max(1.0F, 0.1F * static_cast<float>(pseudo_labels) / static_cast<float>(labels));
}

float trust_in(std::span<const int> pseudo_labels, std::span<const Array> features,
               std::span<const int> labels, std::size_t classes) {
  constexpr float kRatioOfNone = 0.3F;
  constexpr float kRatioOfAll = 0.7F;
  Matrix centred(features);
  centred.centre();
  Classes found(classes, centred.columns());
  Classes labelled = found;
  for (std::size_t row = 0; row < pseudo_labels.size(); ++row) found.add(centred[row], pseudo_labels[row], 1);
  add_labelled(labelled, centred, labels, 1);
  Classes all = found;
  add_labelled(all, centred, labels, 1);
  const Matrix precision = precision_within(all, centred);
  const auto squared_distance = [&](std::span<const float> a, std::span<const float> b) {
    std::vector<float> difference(a.begin(), a.end());
    add_scaled(difference, -1, b);
    float sum = 0;
    for (std::size_t i = 0; i < difference.size(); ++i) sum += difference[i] * dot(precision[i], difference);
    return sum;
  };

  const Matrix found_means = found.means();
  const Matrix labelled_means = labelled.means();
  float variance = 0;
  for (std::size_t row = 0; row < pseudo_labels.size(); ++row)
    variance += squared_distance(centred[row], found_means[pseudo_labels[row]]);
  float by_chance = 0;
  float distances = kTiny;
  for (std::size_t id = 0; id < classes; ++id) {
    if (labelled.sizes()[id] < 1) continue;
    by_chance += variance / static_cast<float>(pseudo_labels.size()) / labelled.sizes()[id];
    distances += squared_distance(found_means[id], labelled_means[id]);
  }
  return std::clamp((by_chance / distances - kRatioOfNone) / (kRatioOfAll - kRatioOfNone), 0.0F, 1.0F);
}

}  // namespace levin::tasks
