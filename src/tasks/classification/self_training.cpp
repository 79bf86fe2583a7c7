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

Matrix matrix_of(std::span<const Array> rows) {
  Matrix matrix(rows.size(), rows.front().size());
  for (std::size_t row = 0; row < rows.size(); ++row)
    std::ranges::copy(rows[row].values<float>(), matrix[row].begin());
  return matrix;
}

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
    double squares = 0;
    for (std::size_t row = 0; row < logits.rows(); ++row) {
      const double mean = std::reduce(logits[row].begin(), logits[row].end(), 0.0) / std::ssize(bias);
      for (const float logit : logits[row]) squares += (logit - mean) * (logit - mean);
    }
    return std::max(static_cast<float>(std::sqrt(squares / std::ssize(logits.values()))), kTiny);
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

struct Classes {
  Matrix means;  ///< [classes, width]
  std::vector<float> sizes;
};

class SelfTraining {
 public:
  SelfTraining(std::span<const Array> features, std::span<const int> labels, std::size_t classes)
      : features_(matrix_of(features)),
        labels_(labels),
        unlabelled_(features.size() - labels.size()),
        classes_(classes),
        sharpness_(4 * std::pow(static_cast<float>(classes) / 4, 0.25F)) {
    features_.centre();
  }

  const Matrix& features() const { return features_; }

  /// `first` has a spread of 1, and so has the result, but for its classes' sizes.
  Head run(const Head& first) {
    constexpr int kRounds = 5;
    constexpr float kShareOfFirst = 0.3F;
    // However few the labelled rows are, they weigh a tenth of the others.
    const float label_weight =
        labels_.empty() ? 0 : std::max(1.0F, 0.1F * static_cast<float>(unlabelled_) / std::ssize(labels_));
    const Matrix precision = precision_within(classes_by(first, 1, 1));
    Head head = first;
    for (int round = 0; round < kRounds; ++round) {
      const Classes classes = classes_by(head, 1, label_weight);
      head = discriminant(classes, precision);
      head.scale(1 / head.spread());
      head.add(kShareOfFirst, first);
      head.scale(1 / head.spread());
      head.shift(log_priors(classes));
    }
    const float trust = labels_.empty() ? 1 : trust_in(head, precision);
    head.scale(trust);
    head.add(1 - trust, first);
    return head;
  }

 private:
  // The unlabelled rows count by the head's scores, and each kind of row has a weight.
  Classes classes_by(const Head& head, float unlabelled_weight, float label_weight) const {
    constexpr float kLeastScore = 1e-4F;  // Most classes get less of a row, and are spared the work.
    Classes classes{Matrix(classes_, features_.columns()), std::vector<float>(classes_, kTiny)};
    const auto add = [&](std::size_t row, std::size_t id, float weight) {
      add_scaled(classes.means[id], weight, features_[row]);
      classes.sizes[id] += weight;
    };
    for (std::size_t row = 0; row < unlabelled_ && unlabelled_weight > 0; ++row) {
      std::vector<float> logits(classes_);
      add_scaled(logits, sharpness_, head.logits[row]);
      const std::vector<double> scores = scores_of(logits, ScoreFunction::softmax);
      for (std::size_t id = 0; id < classes_; ++id) {
        if (scores[id] > kLeastScore) add(row, id, unlabelled_weight * static_cast<float>(scores[id]));
      }
    }
    for (std::size_t i = 0; i < labels_.size(); ++i) add(unlabelled_ + i, labels_[i], label_weight);
    for (std::size_t id = 0; id < classes_; ++id) {
      for (float& value : classes.means[id]) value /= classes.sizes[id];
    }
    return classes;
  }

  // The inverse of the covariance within classes, which is shrunk far towards a sphere. So it turns down only
  // the few directions in which all classes vary much, such as a text's length.
  Matrix precision_within(const Classes& classes) const {
    constexpr float kShrinkage = 5;
    const std::size_t width = features_.columns();
    ThreadPool threads(1);
    Matrix covariance = gram(transposed(features_), threads);
    float trace = 0;
    for (std::size_t i = 0; i < width; ++i) {
      const float total = covariance[i][i];
      for (std::size_t id = 0; id < classes_; ++id)
        add_scaled(covariance[i], -classes.sizes[id] * classes.means[id][i], classes.means[id]);
      // Where no class varies at all, what is left is rounding, and may be negative.
      trace += std::max(covariance[i][i], total / 100);
      for (float& value : covariance[i]) value /= static_cast<float>(features_.rows());
    }
    const float variance = std::max(trace / static_cast<float>(features_.values().size()), kTiny);
    for (std::size_t i = 0; i < width; ++i) covariance[i][i] += kShrinkage * variance;
    return inverse(std::move(covariance), threads);
  }

  Head discriminant(const Classes& classes, const Matrix& precision) const {
    Matrix weight = products(classes.means, precision);
    std::vector<float> bias(classes_);
    for (std::size_t id = 0; id < classes_; ++id) bias[id] = -dot(weight[id], classes.means[id]) / 2;
    return {std::move(weight), std::move(bias), features_};
  }

  // Without these, a large class would be cut up to fill the small ones.
  std::vector<float> log_priors(const Classes& classes) const {
    const float largest = std::ranges::max(classes.sizes);
    std::vector<float> priors;
    priors.reserve(classes_);
    for (const float size : classes.sizes)
      priors.push_back(std::log(std::max(size, 1.0F) / largest) / sharpness_);
    return priors;
  }

  // From 0 to 1. If a class's labelled rows were drawn from the texts that `head` gives it, the two means
  // would differ by chance alone. They differ by more where the texts are few or of another kind, and where
  // the labelled rows are so many that the pseudo-labels' errors show.
  float trust_in(const Head& head, const Matrix& precision) const {
    constexpr float kRatioOfNone = 0.3F;
    constexpr float kRatioOfAll = 0.7F;
    const Classes found = classes_by(head, 1, 0);
    const Classes labelled = classes_by(head, 0, 1);
    const auto squared_length = [&](std::span<const float> vector) {
      float sum = 0;
      for (std::size_t i = 0; i < vector.size(); ++i) sum += vector[i] * dot(precision[i], vector);
      return sum;
    };
    float variance = 0;
    for (std::size_t row = 0; row < unlabelled_; ++row) variance += squared_length(features_[row]);
    float inverse_sizes = 0;
    float distances = kTiny;
    for (std::size_t id = 0; id < classes_; ++id) {
      variance -= found.sizes[id] * squared_length(found.means[id]);
      if (labelled.sizes[id] < 1) continue;
      std::vector<float> difference(found.means[id].begin(), found.means[id].end());
      add_scaled(difference, -1, labelled.means[id]);
      distances += squared_length(difference);
      inverse_sizes += 1 / labelled.sizes[id];
    }
    const float ratio = variance / static_cast<float>(unlabelled_) * inverse_sizes / distances;
    return std::clamp((ratio - kRatioOfNone) / (kRatioOfAll - kRatioOfNone), 0.0F, 1.0F);
  }

  Matrix features_;  // Centred. The unlabelled rows come first.
  std::span<const int> labels_;
  std::size_t unlabelled_;
  std::size_t classes_;
  float sharpness_;  // What logits with a spread of 1 are multiplied by, for pseudo-labels.
};

}  // namespace

LinearHead head_of_directions(const Array& directions, std::span<const Array> features) {
  LinearHead head{directions, Array(DType::f32, {directions.shape()[0]})};
  const std::vector<float> at_mean = head.logits(mean_of(features));
  add_scaled(head.bias.mutable_values<float>(), -1, at_mean);
  return head;
}

LinearHead self_train(const LinearHead& head, std::span<const Array> features, std::span<const int> labels,
                      std::optional<float> spread) {
  const std::size_t classes = head.bias.size();
  const std::vector<float> mean = mean_of(features);
  SelfTraining training(features, labels, classes);
  Matrix weight(classes, mean.size());
  for (std::size_t id = 0; id < classes; ++id)
    std::ranges::copy(head.weight.values<float>().subspan(id * mean.size(), mean.size()), weight[id].begin());
  Head first(std::move(weight), head.logits(mean), training.features());
  const float own_spread = first.spread();
  first.scale(1 / own_spread);
  Head last = training.run(first);
  last.scale(spread.value_or(own_spread));

  LinearHead result = head;
  std::ranges::copy(last.weight.values(), result.weight.mutable_values<float>().begin());
  for (std::size_t id = 0; id < classes; ++id)
    result.bias.mutable_values<float>()[id] = last.bias[id] - dot(last.weight[id], mean);
  return result;
}

}  // namespace levin::tasks
