#include "cli/terminal.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <iostream>
#include <mutex>
#include <system_error>

#include "cli/option_names.hpp"
#include "levin/error.hpp"

namespace levin::cli {
namespace {

// How a progress bar starts each of its writes.
constexpr std::string_view kClearLine = "\r\x1b[K";

std::vector<std::string>& kept_warnings() {
  static std::vector<std::string> warnings;
  return warnings;
}

struct Control {
  unsigned code = 0;
  std::size_t size = 0;  // In bytes, and 0 if the text starts with something else.
};

// C0, DEL and C1, and the marks that reorder a line.
Control control_at_start(std::string_view text) {
  const auto byte = [&](std::size_t i) -> unsigned { return i < text.size() ? text[i] & 0xff : 0; };
  if ((byte(0) < ' ' && byte(0) != '\n' && byte(0) != '\t') || byte(0) == 0x7f) return {byte(0), 1};
  if (byte(0) == 0xc2 && byte(1) >= 0x80 && byte(1) < 0xa0) return {byte(1), 2};
  if (byte(0) != 0xe2 || (byte(1) & 0xfeU) != 0x80 || (byte(2) & 0xc0U) != 0x80) return {};
  const unsigned code = 0x2000U | (byte(1) & 1U) << 6U | (byte(2) & 0x3fU);
  const bool reorders = (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  return reorders ? Control{code, 3} : Control{};
}

[[noreturn]] void fail_to_write() {
  if (errno == EPIPE) throw ClosedOutput();
  throw Error("cannot write to standard output: " + std::generic_category().message(errno));
}

}  // namespace

std::string printable(std::string_view text) {
  std::string result;
  result.reserve(text.size());
  const auto is_plain = [](char letter) { return (letter >= ' ' && letter <= '~') || letter == '\n'; };
  while (!text.empty()) {
    const auto plain = static_cast<std::size_t>(std::ranges::find_if_not(text, is_plain) - text.begin());
    result += text.substr(0, plain);
    text.remove_prefix(plain);
    if (text.empty()) break;
    const Control control = control_at_start(text);
    if (control.size == 0) result += text.front();
    if (control.size > 0) result += fmt::format("\\u{:04x}", control.code);
    text.remove_prefix(std::max<std::size_t>(control.size, 1));
  }
  return result;
}

void write_out(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) < text.size()) fail_to_write();
}

void write_err(const std::string& text) { std::cerr << text; }

void flush_output() {
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) fail_to_write();
}

void warn(const std::string& warning) {
  if (!keep_warning(warning)) return;
  print_err("{}warning: {}\n", isatty(STDERR_FILENO) == 1 ? kClearLine : "", warning);
}

void warn_of_all(const std::vector<std::string>& warnings) { std::ranges::for_each(warnings, warn); }

bool keep_warning(const std::string& warning) {
  static std::mutex mutex;  // A device's warning comes from whichever thread computes.
  const std::scoped_lock lock(mutex);
  if (std::ranges::count(kept_warnings(), warning) > 0) return false;
  kept_warnings().push_back(warning);
  return true;
}

void print_json(JsonValue result) {
  print_out("{}\n", result.add("warnings", with_flags(kept_warnings())).text());
}

StandardStreams::StandardStreams() : inner_(std::cerr.rdbuf(this)) {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  // The next file to be opened would take the number of a closed stream, and get the log written into it.
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDONLY);
  }
}

StandardStreams::~StandardStreams() { std::cerr.rdbuf(inner_); }

// A failure is not passed on: a log whose disk was full for a moment should go on.
std::streamsize StandardStreams::xsputn(const char* text, std::streamsize size) {
  const std::string_view given(text, size);
  const std::string_view start = given.starts_with(kClearLine) ? kClearLine : "";
  const std::string shown = std::string(start) + printable(with_flags(given.substr(start.size())));
  inner_->sputn(shown.data(), std::ssize(shown));
  return size;
}

StandardStreams::int_type StandardStreams::overflow(int_type character) {
  const char letter = traits_type::to_char_type(character);
  if (character != traits_type::eof()) xsputn(&letter, 1);
  return traits_type::not_eof(character);
}

int StandardStreams::sync() {
  inner_->pubsync();
  return 0;
}

}  // namespace levin::cli
