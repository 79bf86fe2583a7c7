#include "tasks/distillation/transfer_rows.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "core/checksum.hpp"
#include "core/fail.hpp"
#include "core/number_text.hpp"
#include "core/random.hpp"
#include "formats/cells.hpp"
#include "formats/stored_file.hpp"
#include "formats/table_folder.hpp"
#include "tasks/driver/report_parts.hpp"

namespace levin::tasks {
namespace {

constexpr std::int64_t kLeastRows = 20;
constexpr std::int64_t kEnoughHeldRows = 200;

// More would not be learnt from. See `lesson_texts`.
constexpr std::size_t kMostRows = 200'000;
constexpr std::int64_t kMostBytes = 64 << 20;

std::int64_t bytes_of(const Text& row) {
  return std::ssize(row.first) + (row.second ? std::ssize(*row.second) : 0);
}

/// The different rows, in an order that the seed gives. Of too many, it keeps the first in that order.
class Sample {
 public:
  explicit Sample(std::uint64_t seed) : seed_(seed) {}

  void add(Text row) {
    if (formats::is_blank(row.first) && formats::is_blank(row.second.value_or(""))) return;
    const std::uint64_t key = random::draw64(seed_, row_hash(row));
    if (key >= first_dropped_) return;
    const auto [place, is_new] = rows_.try_emplace(key);
    // Copies may differ in letter case, and which of them stays must not depend on their order.
    if (!is_new && std::tie(place->second.first, place->second.second) <= std::tie(row.first, row.second))
      return;
    bytes_ += bytes_of(row) - bytes_of(place->second);
    place->second = std::move(row);
    while (rows_.size() > kMostRows || (bytes_ > kMostBytes && std::ssize(rows_) > kLeastRows)) {
      const auto last = rows_.extract(std::prev(rows_.end()));
      first_dropped_ = last.key();
      bytes_ -= bytes_of(last.mapped());
    }
  }

  bool is_whole() const { return first_dropped_ == UINT64_MAX; }

  std::vector<Text> take() {
    std::vector<Text> rows;
    rows.reserve(rows_.size());
    for (auto& [key, row] : rows_) rows.push_back(std::move(row));
    return rows;
  }

 private:
  std::uint64_t seed_;
  std::map<std::uint64_t, Text> rows_;
  std::int64_t bytes_ = 0;
  std::uint64_t first_dropped_ = UINT64_MAX;
};

std::vector<Text> read_sample(DistillationTask& task, const DistillOptions& options) {
  const InferenceOptions telling{.on_message = options.on_message, .on_warning = options.on_warning};
  Sample sample(options.trainer.seed);
  for (const std::filesystem::path& input : options.inputs) {
    if (formats::is_pipe(input))
      refuse("{} is a pipe, and distilling reads its `inputs` more than once; save it as a file",
             input.string());
    Reading reading;
    const Source source{.path = input, .format = options.format, .trained = task.teacher().own().head()};
    task.read(source, reading, [&](Text row) {
      if (options.stop.stop_requested()) throw Interrupted();
      sample.add(std::move(row));
    });
    say(telling, reading.notes);
    warn(telling, reading.warnings);
  }
  std::vector<Text> rows = sample.take();
  if (std::ssize(rows) < kLeastRows) {
    const bool has_folder = std::ranges::any_of(options.inputs, formats::is_folder_or_glob);
    refuse("`inputs` has {}, and distilling needs at least {}; a few thousand serve best{}",
           counted(std::ssize(rows), "different text"), kLeastRows,
           has_folder ? ". In a folder, each .txt file is one text" : "");
  }
  const auto labelled = std::ranges::count_if(rows, [&](const Text& row) { return task.has_label(row); });
  say(telling, {fmt::format("{}{}, {} with a label", sample.is_whole() ? "" : "A sample of ",
                            counted(std::ssize(rows), "different row"),
                            labelled == 0 ? "none" : format_count(labelled))});
  if (labelled > 0 && !task.are_labels_fair())
    say(telling,
        {"A blank label may mean none, or that nobody has looked. So the labels teach, and do not measure"});
  return rows;
}

// Pairs that share their first text, such as a query, stay on one side, unless there are few such texts.
std::function<std::uint64_t(const Text&)> grouping_of(std::span<const Text> rows) {
  const auto by_first = [](const Text& row) { return row_hash({row.first}); };
  std::map<std::uint64_t, std::int64_t> sizes;
  std::int64_t largest = 0;
  for (const Text& row : rows) largest = std::max(largest, ++sizes[by_first(row)]);
  if (kLeastRows * largest <= std::ssize(rows)) return by_first;
  return row_hash;
}

}  // namespace

TransferRows read_transfer_rows(DistillationTask& task, const DistillOptions& options, const SeenRows& seen) {
  constexpr std::int64_t kMostHeldBytes = 600'000;  // Each model reads them, the teacher too.
  const std::vector<Text> rows = read_sample(task, options);
  const auto is_unseen = [&](const Text& row) { return !seen.contains(row); };
  const auto can_judge = [&](const Text& row) { return is_unseen(row) && task.has_label(row); };
  const std::int64_t unseen = std::ranges::count_if(rows, is_unseen);
  const std::int64_t judging = std::ranges::count_if(rows, can_judge);
  TransferRows divided{.by_labels = task.are_labels_fair() && judging >= 2 * kEnoughHeldRows,
                       .is_unseen = unseen >= std::min(kEnoughHeldRows / 2, std::ssize(rows))};
  const std::int64_t candidates = divided.by_labels ? judging : divided.is_unseen ? unseen : std::ssize(rows);
  // A label is right or wrong, so it takes more rows with labels than with probabilities to tell a loss.
  const std::int64_t most = divided.by_labels ? 2000 : 1000;
  const std::int64_t wanted =
      std::min({std::max(std::ssize(rows) / 5, kEnoughHeldRows), candidates / 2, most});

  const auto group_of = grouping_of(rows);
  std::map<std::uint64_t, std::vector<const Text*>> groups;
  for (const Text& row : rows) groups[random::draw64(options.trainer.seed, group_of(row))].push_back(&row);
  const auto is_candidate = [&](const Text* row) {
    return divided.by_labels ? can_judge(*row) : !divided.is_unseen || is_unseen(*row);
  };
  std::int64_t bytes = 0;
  for (const auto& [key, group] : groups) {
    const std::int64_t held = std::ssize(divided.held_out);
    const bool holds = held < wanted && (held < kEnoughHeldRows || bytes < kMostHeldBytes);
    for (const Text* row : group) {
      const bool is_held = holds && is_candidate(row);
      (is_held ? divided.held_out : divided.training).push_back(*row);
      if (is_held) bytes += bytes_of(*row);
    }
  }
  return divided;
}

std::vector<Text> inputs_of(const DistillationTask& task, std::span<const Text> rows) {
  if (!task.splits_pairs()) return {rows.begin(), rows.end()};
  std::set<std::uint64_t> known;
  std::vector<Text> texts;
  for (const Text& row : rows) {
    for (const std::string& text : {row.first, row.second.value_or("")}) {
      if (!formats::is_blank(text) && known.insert(row_hash({text})).second) texts.push_back({text});
    }
  }
  return texts;
}

std::uint64_t fingerprint_of(std::span<const Text> rows) {
  Checksum sum;
  for (const Text& row : rows) sum.add(row.first + '\0' + row.second.value_or("") + '\0');
  return sum.value();
}

}  // namespace levin::tasks
