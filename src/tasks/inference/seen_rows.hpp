#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "levin/tasks/inference.hpp"
#include "levin/tasks/tables.hpp"

/// A figure means something only on rows that the model has not trained on. A run keeps hashes of its rows to
/// tell them by. They stay out of the model's folder, which is made to be passed on.
namespace levin::tasks {

inline constexpr const char* kSeenRowsFile = "rows.hashes";

/// Of a row's text or pair, whatever its letter case, its spacing and its label. Runs store these.
std::uint64_t row_hash(const Text& text);

/// The `kSeenRowsFile` for the model that `folder` holds, which is a run's folder or the model's in it. Empty
/// if there is none.
std::filesystem::path find_seen_rows_file(const std::filesystem::path& folder);

/// The rows that a model has trained on, in its own run and in those before it.
class SeenRows {
 public:
  SeenRows() = default;
  explicit SeenRows(std::vector<std::uint64_t> hashes, bool is_whole = true);

  /// By that file. Without one they are none, and not whole.
  static SeenRows of_model_in(const std::filesystem::path& folder);

  bool contains(const Text& text) const;
  void add(const SeenRows& other);

  const std::vector<std::uint64_t>& hashes() const { return hashes_; }

  /// False if the model has trained on further rows, which are not known.
  bool is_whole() const { return is_whole_; }

 private:
  std::vector<std::uint64_t> hashes_;  // Ascending.
  bool is_whole_ = true;
};

/// What `kSeenRowsFile` holds.
struct SeenRowsRecord {
  std::string starting_weights;  ///< Their fingerprint.
  SeenRows before;               ///< Those of the starting model, by which a resume holds out the same rows.
  SeenRows after;

  static std::optional<SeenRowsRecord> read(const std::filesystem::path& run);
  void write(const std::filesystem::path& run, std::span<const std::filesystem::path> sources) const;
};

/// Notes in `evaluation` that the files had `seen` such rows, and whether its figures are of the others.
void count_seen(Evaluation& evaluation, std::int64_t seen, bool has_others);

}  // namespace levin::tasks
