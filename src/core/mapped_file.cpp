#include "core/mapped_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <atomic>
#include <csignal>
#include <mutex>

#include "core/descriptor.hpp"
#include "core/fail.hpp"
#include "core/files.hpp"

namespace levin {
namespace {

// The addresses of a mapping. A signal handler can take no lock, so ranges are reused and never freed.
struct Range {
  std::atomic<std::byte*> begin = nullptr;
  std::atomic<std::size_t> size = 0;
  std::atomic<bool> is_lost = false;
  Range* next = nullptr;
  Range* next_free = nullptr;
};

// The handler belongs to the process, and is there only while a file is mapped.
struct Watch {
  std::atomic<Range*> ranges = nullptr;
  std::mutex mutex;
  Range* free_ranges = nullptr;
  int mappings = 0;
  struct sigaction earlier {};
};
constinit Watch watch;

void on_bus_error(int signal, siginfo_t* info, void* /*context*/) {
  const bool is_fault = info->si_code > 0;
  const auto* address = static_cast<const std::byte*>(info->si_addr);
  for (Range* range = watch.ranges; is_fault && range != nullptr; range = range->next) {
    std::byte* begin = range->begin;
    if (begin == nullptr || address < begin || address >= begin + range->size) continue;
    range->is_lost = true;
    if (mmap(begin, range->size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED)
      return;
  }
  // It is someone else's. A fault comes again by itself.
  sigaction(signal, &watch.earlier, nullptr);
  if (!is_fault) raise(signal);
}

Range& start_watching(std::span<std::byte> bytes) {
  const std::scoped_lock lock(watch.mutex);
  if (watch.free_ranges == nullptr) watch.ranges = watch.free_ranges = new Range{.next = watch.ranges};
  Range& range = *std::exchange(watch.free_ranges, watch.free_ranges->next_free);
  range.is_lost = false;
  range.size = bytes.size();
  range.begin = bytes.data();
  if (watch.mappings++ == 0) {
    struct sigaction action {};
    action.sa_sigaction = on_bus_error;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    sigaction(SIGBUS, &action, &watch.earlier);
  }
  return range;
}

void stop_watching(Range& range) {
  const std::scoped_lock lock(watch.mutex);
  range.begin = nullptr;
  range.next_free = std::exchange(watch.free_ranges, &range);
  struct sigaction current {};
  if (--watch.mappings == 0 && sigaction(SIGBUS, nullptr, &current) == 0 &&
      current.sa_sigaction == on_bus_error) {
    sigaction(SIGBUS, &watch.earlier, nullptr);
  }
}

}  // namespace

class MappedFile::Mapping {
 public:
  Mapping(std::string name, std::span<std::byte> bytes, Descriptor file, timespec written)
      : name_(std::move(name)),
        file_(std::move(file)),
        written_(written),
        bytes_(bytes),
        range_(start_watching(bytes)),
        witness_(&bytes.back()) {
    constexpr std::size_t kLargestPage = std::size_t{64} << 10;
    const std::byte* first = bytes.last(std::min(bytes.size(), kLargestPage)).data();
    while (witness_ > first && *witness_ == std::byte{0}) --witness_;
    witnessed_ = *witness_;
  }

  ~Mapping() {
    stop_watching(range_);
    munmap(bytes_.data(), bytes_.size());
  }
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;

  void expect_whole() const {
    std::atomic_signal_fence(std::memory_order_seq_cst);  // The caller's reads come first.
    if (*static_cast<const volatile std::byte*>(witness_) == witnessed_ && !range_.is_lost && !was_written())
      return;
    fail("{} was cut short or changed while it was in use, or its storage failed", name_);
  }

 private:
  bool was_written() const {
    struct stat status {};
    return file_ && fstat(file_.get(), &status) == 0 &&
           (status.st_mtim.tv_sec != written_.tv_sec || status.st_mtim.tv_nsec != written_.tv_nsec);
  }

  std::string name_;
  Descriptor file_;  // None, unless writes are to be noticed.
  timespec written_;
  std::span<std::byte> bytes_;
  Range& range_;
  // The last byte that is not zero. The rest of a page that is cut reads as zeros, and raises no signal.
  const std::byte* witness_;
  std::byte witnessed_{};
};

MappedFile::MappedFile(const std::filesystem::path& path, Notice notice) {
  refuse_url(path);
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status {};
  if (!file || fstat(file.get(), &status) != 0) refuse("cannot read {}: {}", path.string(), last_error());
  if (!S_ISREG(status.st_mode)) refuse("cannot read {}: it is not a regular file", path.string());
  const auto size = static_cast<std::size_t>(status.st_size);
  if (size == 0) return;
  void* address = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (address == MAP_FAILED) refuse("cannot read {}: {}", path.string(), last_error());
  const std::span bytes(static_cast<std::byte*>(address), size);
  mapping_ = std::make_shared<Mapping>(
      path.string(), bytes, notice == Notice::writes ? std::move(file) : Descriptor(), status.st_mtim);
  bytes_ = bytes;
}

void MappedFile::expect_whole() const {
  if (mapping_) mapping_->expect_whole();
}

}  // namespace levin
