// Three models score each text: a kernel ridge regression on the vectors, another on the words, and the
// distance to each label's mean vector. Each has a closed form for leaving one text out. So every text is
// judged by all the others, where cross-validation would hold a fold back and fit each model several times.

#include "tasks/audit/opinions.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <unordered_map>

#include "core/machine.hpp"
#include "tasks/audit/blend.hpp"
#include "tasks/audit/similarity.hpp"
#include "tasks/inference/row_progress.hpp"
#include "tasks/inference/scores.hpp"
#include "tasks/inference/seen_rows.hpp"

namespace levin::tasks {
namespace {

// A regression takes time in the cube of its texts, so a larger table is judged in blocks.
constexpr std::size_t kBlockTexts = 1500;

/// The share of some rows that has each label.
using Shares = std::map<int, float>;

/// The different texts of a table.
struct Texts {
  explicit Texts(const AuditTable& table) {
    std::unordered_map<std::uint64_t, std::size_t> by_hash;
    for (std::size_t row = 0; row < table.rows.size(); ++row) {
      const auto [entry, is_new] = by_hash.try_emplace(row_hash(table.rows[row].text), all.size());
      if (is_new) {
        all.push_back(&table.rows[row].text);
        rows.emplace_back();
      }
      rows[entry->second].push_back(row);
    }
  }

  std::vector<const Text*> all;
  std::vector<Indices> rows;  // Of each.
};

Matrix unit_vectors(std::span<const Array> features) {
  Matrix vectors(features);
  vectors.normalize();
  return vectors;
}

// The direction of each row from their mean.
Matrix directions_of(Matrix vectors) {
  vectors.centre();
  vectors.normalize();
  return vectors;
}

/// Each text's prediction by the regression on all the others, as [texts, labels]. With the inverse A of the
/// kernel plus the penalty, that is the sum of the others' targets, each times -A[text][other] /
/// A[text][text].
Matrix ridge_scores(Matrix kernel, float penalty, std::span<const Shares> targets, std::size_t labels,
                    ThreadPool& threads) {
  for (std::size_t text = 0; text < kernel.rows(); ++text) {
    for (float& value : kernel[text]) value += 1;  // It stands for a bias.
    kernel[text][text] += penalty;
  }
  const Matrix weights = inverse(std::move(kernel), threads);
  Matrix scores(weights.rows(), labels);
  for (std::size_t other = 0; other < targets.size(); ++other) {
    for (const auto& [id, share] : targets[other]) {
      for (std::size_t text = 0; text < targets.size(); ++text)
        scores[text][id] -= text == other ? 0 : share * weights[other][text] / weights[text][text];
    }
  }
  return scores;
}

Matrix gaussian_kernel(const Matrix& vectors, ThreadPool& threads) {
  Matrix kernel = gram(directions_of(vectors), threads);
  for (std::size_t text = 0; text < kernel.rows(); ++text) {
    for (float& cosine : kernel[text]) cosine = 2 * std::exp(2 * (cosine - 1));
  }
  return kernel;
}

Matrix rows_and_columns(const Matrix& matrix, const Indices& kept) {
  Matrix part(kept.size(), kept.size());
  for (std::size_t i = 0; i < kept.size(); ++i) {
    for (std::size_t j = 0; j < kept.size(); ++j) part[i][j] = matrix[kept[i]][kept[j]];
  }
  return part;
}

/// A text of a block with its near copies, which are judged as one.
struct Group {
  Indices texts;
  Indices rows;  ///< The first is the earliest.
};

/// The labels that the rows of a block have, numbered anew.
struct BlockLabels {
  int add(int id) {
    const auto [entry, is_new] = places.try_emplace(id, static_cast<int>(ids.size()));
    if (is_new) ids.push_back(id);
    return entry->second;
  }

  std::vector<int> ids;
  std::map<int, int> places;
};

/// Of the vectors of a label's texts.
class Mean {
 public:
  explicit Mean(std::size_t width) : sum_(width) {}

  void add(std::span<const float> vector, float share) {
    add_scaled(sum_, share, vector);
    count_ += share;
    squared_length_ = dot(sum_, sum_);
  }

  /// Minus half of the squared distance, but for a term that all labels share.
  float nearness(std::span<const float> vector) const {
    const float count = std::max(count_, 1.0F);
    return (dot(vector, sum_) - squared_length_ / (2 * count)) / count;
  }

 private:
  std::vector<float> sum_;
  float count_ = 0;
  float squared_length_ = 0;  // Of the sum.
};

class Judge {
 public:
  Judge(const AuditTable& table, const AuditEncoder& encoder)
      : table_(table),
        texts_(table),
        vectors_(unit_vectors(encoder(texts_.all))),
        directions_(directions_of(vectors_)),
        means_(table.head.labels.size(), Mean(vectors_.columns())),
        threads_(encoder.options.run.accelerator.threads > 0 ? encoder.options.run.accelerator.threads
                                                             : usable_cores()) {
    for (std::size_t text = 0; text < texts_.all.size(); ++text) {
      for (const auto& [id, share] : shares_of(texts_.rows[text])) means_[id].add(directions_[text], share);
    }
  }

  std::vector<Indices> blocks() const { return blocks_of(vectors_, kBlockTexts); }

  /// Sets the opinions of the rows that have the texts of `block`, and gives their number.
  std::size_t judge(const Indices& block, std::vector<Opinion>& opinions) {
    std::vector<const Text*> texts;
    for (const std::size_t text : block) texts.push_back(texts_.all[text]);
    const Matrix words = word_cosines(texts, threads_);
    Indices places;  // Of each group's first text, in the block.
    const std::vector<Group> groups = groups_of(block, originals_of(texts, words), places);

    BlockLabels labels;
    std::vector<Shares> targets(groups.size());
    std::vector<std::vector<int>> given(groups.size());
    for (std::size_t i = 0; i < groups.size(); ++i) {
      for (const auto& [id, share] : shares_of(groups[i].rows)) targets[i][labels.add(id)] = share;
      for (const int id : table_.rows[groups[i].rows.front()].labels) given[i].push_back(labels.add(id));
      std::ranges::sort(given[i]);
    }
    constexpr float kVectorPenalty = 1.5F;
    constexpr float kWordPenalty = 0.5F;
    const Matrix vectors = vectors_.rows_at(block).rows_at(places);
    const std::size_t count = labels.ids.size();
    const Matrix chances =
        blend({ridge_scores(gaussian_kernel(vectors, threads_), kVectorPenalty, targets, count, threads_),
               ridge_scores(rows_and_columns(words, places), kWordPenalty, targets, count, threads_),
               nearness_to_means(groups, labels)},
              given, table_.is_multi_label);

    const std::vector<float> remoteness = remoteness_of(vectors, threads_);
    std::size_t rows = 0;
    for (std::size_t i = 0; i < groups.size(); ++i) {
      for (const std::size_t row : groups[i].rows) {
        opinions[row] = {groups[i].rows.front(), remoteness[i]};
        set_chances(table_.rows[row].labels, chances[i], labels, opinions[row]);
      }
      rows += groups[i].rows.size();
    }
    return rows;
  }

 private:
  Shares shares_of(const Indices& rows) const {
    Shares shares;
    for (const std::size_t row : rows) {
      for (const int id : table_.rows[row].labels) shares[id] += 1 / static_cast<float>(rows.size());
    }
    return shares;
  }

  std::vector<Group> groups_of(const Indices& block, const Indices& originals, Indices& places) const {
    std::vector<Group> groups;
    for (std::size_t place = 0; place < block.size(); ++place) {
      if (originals[place] == place) {
        places.push_back(place);
        groups.emplace_back();
      }
      Group& group = groups[std::ranges::lower_bound(places, originals[place]) - places.begin()];
      group.texts.push_back(block[place]);
      std::ranges::copy(texts_.rows[block[place]], std::back_inserter(group.rows));
    }
    return groups;
  }

  // The means are of the whole table, less the group itself.
  Matrix nearness_to_means(std::span<const Group> groups, const BlockLabels& labels) const {
    Matrix scores(groups.size(), labels.ids.size());
    for (std::size_t i = 0; i < groups.size(); ++i) {
      std::map<int, Mean> own_means;
      for (const std::size_t text : groups[i].texts) {
        for (const auto& [id, share] : shares_of(texts_.rows[text]))
          own_means.try_emplace(id, means_[id]).first->second.add(directions_[text], -share);
      }
      for (std::size_t place = 0; place < labels.ids.size(); ++place) {
        const auto own = own_means.find(labels.ids[place]);
        const Mean& mean = own == own_means.end() ? means_[labels.ids[place]] : own->second;
        scores[i][place] = mean.nearness(directions_[groups[i].texts.front()]);
      }
    }
    return scores;
  }

  static void set_chances(const std::vector<int>& own, std::span<const float> chances,
                          const BlockLabels& labels, Opinion& opinion) {
    for (const int id : own) opinion.own.push_back({id, chances[labels.places.at(id)]});
    const auto likely = std::ranges::count_if(chances, [](float chance) { return chance > 0.5F; });
    const std::vector<double> scores(chances.begin(), chances.end());
    for (const int place : best_of(scores, static_cast<int>(likely + std::ssize(own) + 1))) {
      const bool is_wanted = opinion.others.empty() || scores[place] > 0.5;
      if (is_wanted && !std::ranges::binary_search(own, labels.ids[place]))
        opinion.others.push_back({labels.ids[place], scores[place]});
    }
  }

  const AuditTable& table_;
  Texts texts_;
  Matrix vectors_;           // [texts, width], each of length 1.
  Matrix directions_;        // The same, from their mean.
  std::vector<Mean> means_;  // Of the directions, by label.
  ThreadPool threads_;
};

}  // namespace

std::vector<Opinion> opinions_of(const AuditTable& table, const AuditEncoder& encoder) {
  Judge judge(table, encoder);
  std::vector<Opinion> opinions(table.rows.size());
  RowProgress progress(encoder.options.progress, encoder.options.on_message, "rows audited");
  std::size_t done = 0;
  for (const Indices& block : judge.blocks()) {
    if (encoder.options.stop.stop_requested()) throw Interrupted();
    done += judge.judge(block, opinions);
    progress.show(static_cast<std::int64_t>(done),
                  static_cast<double>(done) / static_cast<double>(opinions.size()));
  }
  progress.clear();
  return opinions;
}

}  // namespace levin::tasks
