#include "pjrt/compile_cache.hpp"

#include <algorithm>
#include <vector>

#include "core/atomic_file.hpp"
#include "core/checksum.hpp"
#include "core/files.hpp"
#include "levin/error.hpp"

namespace levin::pjrt {
namespace {

namespace fs = std::filesystem;

constexpr const char* kExtension = ".levin-program";
constexpr std::size_t kSealBytes = 16;

// An entry is a program with this after it. It covers the key, so a file under another's name fails too.
std::string seal_of(const std::string& key, std::string_view program) {
  Checksum sum;
  sum.add(key);
  sum.add(program);
  return to_hex(sum.value());
}

void mark_used(const fs::path& file) {
  std::error_code read_only;
  fs::last_write_time(file, fs::file_time_type::clock::now(), read_only);
}

void shrink(const fs::path& folder, std::int64_t most_bytes) {
  struct Entry {
    fs::path file;
    fs::file_time_type used;
    std::uintmax_t bytes;
  };
  std::vector<Entry> entries;
  std::error_code gone;  // Another process may be at the same work.
  for (const fs::path& file : fs::directory_iterator(folder)) {
    if (file.extension() != kExtension) continue;
    Entry entry{file, fs::last_write_time(file, gone), fs::file_size(file, gone)};
    if (!gone) entries.push_back(std::move(entry));
  }
  std::ranges::sort(entries, std::greater(), &Entry::used);
  std::int64_t total = 0;
  for (const Entry& entry : entries) {
    total += static_cast<std::int64_t>(entry.bytes);
    if (total > most_bytes) fs::remove(entry.file, gone);
  }
}

}  // namespace

std::optional<std::string> CompileCache::find(const std::string& key) const try {
  const fs::path file = folder / (key + kExtension);
  if (folder.empty() || !is_present(file)) return std::nullopt;
  std::string entry = read_file(file);
  const std::size_t size = entry.size() - std::min(entry.size(), kSealBytes);
  if (entry.substr(size) != seal_of(key, std::string_view(entry).substr(0, size))) return std::nullopt;
  entry.resize(size);
  mark_used(file);
  return entry;
} catch (const Error&) {
  return std::nullopt;
}

void CompileCache::keep(const std::string& key, std::string_view program) const try {
  if (folder.empty() || static_cast<std::int64_t>(program.size() + kSealBytes) > most_bytes) return;
  const fs::path path = folder / (key + kExtension);
  AtomicFile file(path);
  file.write(program);
  file.write(seal_of(key, program));
  file.commit();
  mark_used(path);
  shrink(folder, most_bytes);
} catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): a full disk, or another writer
}

}  // namespace levin::pjrt
