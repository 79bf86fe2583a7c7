#include "train/files/checkpoint_store.hpp"

#include <algorithm>
#include <charconv>
#include <vector>

#include "core/atomic_file.hpp"
#include "core/fail.hpp"
#include "core/files.hpp"
#include "core/listing.hpp"
#include "core/memory.hpp"

namespace levin::train {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPrefix = "step-";

// A checkpoint is never written over. When a step is saved again, it gets the next edition's name.
struct Entry {
  std::int64_t step = 0;
  int edition = 1;

  std::string name() const {
    return fmt::format("{}{:08}{}", kPrefix, step, edition > 1 ? fmt::format("-{}", edition) : "");
  }
  auto operator<=>(const Entry&) const = default;
};

std::optional<Entry> parse_name(const std::string& name) {
  Entry entry;
  const char* end = name.data() + name.size();
  const char* rest = std::from_chars(name.data() + kPrefix.size(), end, entry.step).ptr;
  if (rest != end) std::from_chars(rest + 1, end, entry.edition);
  return entry.name() == name ? std::optional(entry) : std::nullopt;
}

std::vector<Entry> newest_first(const fs::path& folder) {
  std::vector<Entry> entries;
  for (const fs::path& path : checked_entries(folder, kPrefix)) {
    const auto entry = parse_name(path.filename());
    if (std::error_code ignored; entry && fs::is_directory(path, ignored)) entries.push_back(*entry);
  }
  std::ranges::sort(entries, std::greater());
  return entries;
}

fs::path unused_path(const fs::path& folder, std::int64_t step) {
  const auto entries = newest_first(folder);
  const auto newest = std::ranges::find(entries, step, &Entry::step);
  return folder / Entry{step, newest == entries.end() ? 1 : newest->edition + 1}.name();
}

}  // namespace

CheckpointStore::CheckpointStore(fs::path folder, int keep) : folder_(std::move(folder)), keep_(keep) {}

bool CheckpointStore::empty() const { return newest_first(folder_).empty(); }

std::vector<fs::path> CheckpointStore::committed() const {
  std::vector<fs::path> folders;
  for (const Entry& entry : newest_first(folder_)) {
    if (is_committed(folder_ / entry.name())) folders.push_back(folder_ / entry.name());
  }
  return folders;
}

std::optional<fs::path> CheckpointStore::find_newest(const Say& say) {
  std::vector<std::string> damage;
  for (const Entry& entry : newest_first(folder_)) {
    fs::path path = folder_ / entry.name();
    if (!is_committed(path)) {
      say(fmt::format("the checkpoint {} is incomplete, and is passed over: it has no manifest",
                      path.string()));
      continue;
    }
    try {
      verify_checkpoint(path);
    } catch (const DamagedCheckpoint& error) {
      damage.emplace_back(error.what());
      damaged_.insert(path);
      continue;
    }
    for (const std::string& message : damage) say(message + "; going back to an earlier one");
    return path;
  }
  if (damage.empty()) return std::nullopt;
  refuse("{}; there is no good one before it. Restore it from a copy, or begin again with `start_over`",
         damage.front());
}

fs::path CheckpointStore::find_step(std::int64_t step) const {
  for (const Entry& entry : newest_first(folder_)) {
    fs::path path = folder_ / entry.name();
    if (entry.step != step || !is_committed(path) || damaged_.contains(path)) continue;
    verify_checkpoint(path);
    return path;
  }
  throw DamagedCheckpoint(fmt::format("the checkpoint {} is gone", (folder_ / Entry{step}.name()).string()));
}

void CheckpointStore::check_space(std::int64_t bytes, std::int64_t count) const {
  make_folder(folder_);
  // Writing a file is the one test of permission that every file system answers truly.
  const AtomicFile probe(folder_ / "probe");
  std::error_code error;
  const fs::space_info space = fs::space(folder_, error);
  if (error || space.capacity == 0) return;  // Some mounted buckets give no figures.
  const std::int64_t more = std::max<std::int64_t>(count - std::ssize(newest_first(folder_)), 1);
  if (space.available / more >= static_cast<std::uintmax_t>(bytes)) return;
  refuse(
      "{} has {} free, and checkpoints need {} x {}; free some space, or use `checkpoints.folder` or a lower "
      "`checkpoints.keep`",
      folder_.string(), format_bytes(static_cast<std::int64_t>(space.available)), more, format_bytes(bytes));
}

void CheckpointStore::save(std::int64_t step, Checkpoint checkpoint,
                           const std::set<std::int64_t>& best_steps) {
  wait();
  // If the system has no thread to spare, the save happens at the next `poll` or `wait`.
  saving_ = std::async(std::launch::async | std::launch::deferred,
                       [=, this, checkpoint = std::move(checkpoint)]() mutable {
                         const fs::path path = unused_path(folder_, step);
                         try {
                           // Taking the arrays out of the closure frees them as soon as they are written.
                           write_checkpoint(path, std::exchange(checkpoint, {}));
                         } catch (const Error& error) {
                           if (std::error_code ignored; fs::is_directory(path, ignored))
                             remove_checkpoint(path);
                           fail("the checkpoint of step {} was not saved, and the earlier ones are kept: {}",
                                step, error.what());
                         }
                         trim_heap();  // The copy of the state has left holes all over it.
                         prune(step, best_steps);
                       });
}

void CheckpointStore::poll() {
  if (saving_.valid() && saving_.wait_for(std::chrono::seconds(0)) != std::future_status::timeout) wait();
}

void CheckpointStore::wait() {
  if (saving_.valid()) saving_.get();
}

void CheckpointStore::remove_all() {
  // The oldest go first. If this is cut short, what is left is the run as it stood, not an earlier part of
  // it.
  auto entries = newest_first(folder_);
  std::ranges::reverse(entries);
  for (const Entry& entry : entries) remove_checkpoint(folder_ / entry.name());
  damaged_.clear();
}

void CheckpointStore::prune(std::int64_t saved_step, const std::set<std::int64_t>& best_steps) const {
  std::set<std::int64_t> kept;
  for (const Entry& entry : newest_first(folder_)) {
    const fs::path path = folder_ / entry.name();
    const bool committed = is_committed(path);
    // A damaged checkpoint stays until the run has passed it, in case its owner can mend it.
    if (committed && entry.step > saved_step) continue;
    const bool wanted = std::ssize(kept) < keep_ || best_steps.contains(entry.step);
    if (committed && wanted && !damaged_.contains(path) && kept.insert(entry.step).second) continue;
    remove_checkpoint(path);
  }
}

}  // namespace levin::train
