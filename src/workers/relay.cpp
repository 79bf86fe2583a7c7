#include "workers/relay.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <utility>

#include "core/fail.hpp"
#include "core/files.hpp"

namespace levin::workers {
namespace {

// Open MPI 5 says this whenever a run is stopped or refused, and has no setting against it.
constexpr std::string_view kNeedlessRemark =
    "prterun detected that one or more processes exited with non-zero";

bool is_rule(std::string_view line) { return line.starts_with("----------------------------------------"); }

}  // namespace

Relay::Relay(int stream) : stream_(stream) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) fail("cannot make a pipe: {}", last_error());
  reading_ = Descriptor(ends[0]);
  writing_ = Descriptor(ends[1]);
}

void Relay::connect_child() const { dup2(writing_.get(), stream_); }

std::jthread Relay::start() {
  writing_ = Descriptor();
  return std::jthread([this] {
    std::array<char, 4096> block{};
    std::string line;
    for (ssize_t size = 0; (size = read(reading_.get(), block.data(), block.size())) > 0;) {
      const std::string_view text(block.data(), size);
      if (stream_ != STDERR_FILENO) {
        pass_on(text);
        continue;
      }
      for (const char letter : text) {
        line += letter;
        if (letter == '\n' || letter == '\r') take_line(std::exchange(line, {}));
      }
    }
    pass_on(remark_ + line);
  });
}

void Relay::take_line(const std::string& line) {
  const bool is_needless = remark_.find(kNeedlessRemark) != std::string::npos;
  if (is_needless && is_rule(line)) {
    remark_.clear();
  } else if (is_needless || (remark_.empty() ? is_rule(line) : line.starts_with(kNeedlessRemark))) {
    remark_ += line;
  } else {
    pass_on(std::exchange(remark_, {}) + line);
  }
}

void Relay::pass_on(std::string_view text) const {
  while (!text.empty()) {
    const ssize_t written = write(stream_, text.data(), text.size());
    if (written <= 0) return;
    text.remove_prefix(written);
  }
}

}  // namespace levin::workers
