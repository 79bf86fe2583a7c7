#include "core/descriptor.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

namespace levin {

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

Descriptor Descriptor::open_to_read(const std::filesystem::path& path) {
  if (path == "-") return Descriptor(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0));
  return Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC));
}

Descriptor Descriptor::open_to_append(const std::filesystem::path& path) {
  return Descriptor(open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
}

std::optional<std::size_t> Descriptor::read_some(std::span<char> space) const {
  const ssize_t count = TEMP_FAILURE_RETRY(read(number_, space.data(), space.size()));
  if (count < 0) return std::nullopt;
  return count;
}

bool Descriptor::has_input(std::chrono::milliseconds patience) const {
  pollfd input{.fd = number_, .events = POLLIN};
  return poll(&input, 1, static_cast<int>(patience.count())) > 0;
}

std::int64_t Descriptor::size() const {
  struct stat status {};
  return fstat(number_, &status) == 0 && S_ISREG(status.st_mode) ? status.st_size : 0;
}

bool Descriptor::sync() const { return fsync(number_) == 0; }

bool write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = TEMP_FAILURE_RETRY(write(descriptor, bytes.data(), bytes.size()));
    if (written < 0) return false;
    bytes.remove_prefix(written);
  }
  return true;
}

}  // namespace levin
