#include "tasks/classification/word_baseline.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <numeric>
#include <string>

#include "core/random.hpp"
#include "levin/error.hpp"
#include "tasks/heads/tf_idf.hpp"

namespace levin::tasks {
namespace {

// A byte of text has up to five features, of eight bytes each.
constexpr std::size_t kMostBytes = 6'000'000;

std::string text_of(const LabelledText& row) {
  constexpr std::size_t kLongest = 100'000;
  return row.text.first.substr(0, kLongest) + ' ' + row.text.second.value_or("").substr(0, kLongest);
}

struct Hyperplane {
  explicit Hyperplane(std::size_t features) : weights(features) {}

  float margin(const SparseVector& vector) const {
    return std::transform_reduce(vector.begin(), vector.end(), bias, std::plus(),
                                 [&](const Feature& feature) { return weights[feature.id] * feature.value; });
  }

  void add(float factor, const SparseVector& vector) {
    bias += factor;
    for (const auto& [id, value] : vector) weights[id] += factor * value;
  }

  std::vector<float> weights;
  float bias = 0;
};

/// A training row's part in one class's hyperplane, which is the sum of `sign * weight * vector` over them.
/// For thousands of classes these take far less memory than the hyperplanes.
struct Support {
  std::int32_t row = 0;
  float sign = 0;  ///< 1 for a row of the class, and -1 for another.
  float weight = 0;
};

/// One SVM for each class against the rest, with the squared hinge loss and a cost of 1.
class WordModel {
 public:
  WordModel(std::span<const LabelledText> training, const std::stop_token& stop) : stop_(stop) {
    std::vector<std::string> texts;
    for (std::size_t bytes = 0; texts.size() < training.size() && bytes < kMostBytes;) {
      const LabelledText& row = training[random::shuffled_index(0, std::ssize(texts), std::ssize(training))];
      supports_[static_cast<int>(row.target)].push_back({static_cast<std::int32_t>(texts.size()), 1});
      classes_.push_back(static_cast<int>(row.target));
      bytes += texts.emplace_back(text_of(row)).size();
    }
    vectors_ = tf_idf_.fit(texts);
    for (auto& [id, supports] : supports_) {
      if (stop_.stop_requested()) throw Interrupted();
      add_other_rows(id, supports);
      solve(supports);
    }
  }

  SparseVector vector_of(const std::string& text) { return tf_idf_.transform(text); }

  std::vector<int> classify(std::span<const SparseVector> vectors) const {
    std::vector<int> classes(vectors.size());
    std::vector<float> best(vectors.size(), std::numeric_limits<float>::lowest());
    for (const auto& [id, supports] : supports_) {
      if (stop_.stop_requested()) throw Interrupted();
      Hyperplane plane(tf_idf_.size());
      for (const auto& [row, sign, weight] : supports) plane.add(sign * weight, vectors_[row]);
      for (std::size_t i = 0; i < vectors.size(); ++i) {
        if (const float margin = plane.margin(vectors[i]); margin > best[i]) {
          best[i] = margin;
          classes[i] = id;
        }
      }
    }
    return classes;
  }

 private:
  // The rows are shuffled, so a stretch of them is a sample.
  void add_other_rows(int id, std::vector<Support>& supports) const {
    constexpr std::size_t kMostClassesForARow = 100;
    const std::size_t rows = vectors_.size();
    const std::size_t count = std::min(rows, rows * kMostClassesForARow / supports_.size());
    const std::size_t first = random::draw64(0, id) % rows;
    for (std::size_t i = 0; i < count; ++i) {
      const auto row = static_cast<std::int32_t>((first + i) % rows);
      if (classes_[row] != id) supports.push_back({row, -1});
    }
  }

  // Dual coordinate descent (Hsieh et al., 2008). Only the rows that get a weight stay in `supports`.
  void solve(std::vector<Support>& supports) const {
    constexpr int kMostPasses = 6;
    constexpr float kTolerance = 0.05F;
    constexpr float kSlack = 0.5F;            // 1 / (2 * cost)
    constexpr float kCurvature = 3 + kSlack;  // A vector's two parts and the bias each have a length of 1.
    Hyperplane plane(tf_idf_.size());
    for (int pass = 0; pass < kMostPasses; ++pass) {
      float largest_step = 0;
      for (std::int64_t i = 0; i < std::ssize(supports); ++i) {
        auto& [row, sign, weight] = supports[random::shuffled_index(pass, i, std::ssize(supports))];
        const float gradient = sign * plane.margin(vectors_[row]) - 1 + kSlack * weight;
        const float step = std::max(-gradient / kCurvature, -weight);
        if (step == 0) continue;
        weight += step;
        plane.add(sign * step, vectors_[row]);
        largest_step = std::max(largest_step, std::abs(step));
      }
      if (largest_step * kCurvature < kTolerance) break;
    }
    std::erase_if(supports, [](const Support& support) { return support.weight == 0; });
    supports.shrink_to_fit();
  }

  std::stop_token stop_;
  TfIdf tf_idf_;
  std::vector<SparseVector> vectors_;             // Of the training rows,
  std::vector<int> classes_;                      // and their classes.
  std::map<int, std::vector<Support>> supports_;  // By class.
};

}  // namespace

std::vector<int> classify_by_words(std::span<const LabelledText> training,
                                   std::span<const LabelledText> judged, const std::stop_token& stop) {
  WordModel model(training, stop);
  std::vector<int> classes;
  while (classes.size() < judged.size()) {
    std::vector<SparseVector> vectors;
    for (std::size_t row = classes.size(), bytes = 0; row < judged.size() && bytes < kMostBytes; ++row) {
      const std::string text = text_of(judged[row]);
      bytes += text.size();
      vectors.push_back(model.vector_of(text));
    }
    std::ranges::copy(model.classify(vectors), std::back_inserter(classes));
  }
  return classes;
}

}  // namespace levin::tasks
