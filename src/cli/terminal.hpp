#pragma once

#include <fmt/core.h>

#include <exception>
#include <streambuf>
#include <string>
#include <string_view>
#include <vector>

#include "levin/json.hpp"

/// All that the command prints. Labels, names and paths come from users' files, and a terminal would obey the
/// control characters in them.
namespace levin::cli {

/// With control characters spelled as in JSON, such as `\u001b`. Line breaks and tabs stay.
std::string printable(std::string_view text);

/// The reader of standard output has gone, as `head` does.
struct ClosedOutput : std::exception {};

void write_out(std::string_view text);
void write_err(const std::string& text);

template <class... Args>
void print_out(fmt::format_string<Args...> format, Args&&... args) {
  write_out(printable(fmt::format(format, std::forward<Args>(args)...)));
}

template <class... Args>
void print_err(fmt::format_string<Args...> format, Args&&... args) {
  write_err(fmt::format(format, std::forward<Args>(args)...));
}

/// Sends what has been printed on its way. Results that went to a full disk are an `Error`.
void flush_output();

/// Prints a warning on standard error, unless it has been given before, and keeps it for `print_json`.
void warn(const std::string& warning);
void warn_of_all(const std::vector<std::string>& warnings);

/// Only keeps one that something else has printed. Gives whether it is new.
bool keep_warning(const std::string& warning);

/// Prints a command's result, with "warnings" added.
void print_json(JsonValue result);

/// Sets up the standard streams for as long as it lives. What is written to `std::cerr`, by the library too,
/// is made printable and gets flags in the place of options. A stream that is closed or full fails a write,
/// and does not end the process.
class StandardStreams final : std::streambuf {
 public:
  StandardStreams();
  ~StandardStreams() override;
  StandardStreams(const StandardStreams&) = delete;
  StandardStreams& operator=(const StandardStreams&) = delete;

 private:
  std::streamsize xsputn(const char* text, std::streamsize size) override;
  int_type overflow(int_type character) override;
  int sync() override;

  std::streambuf* inner_;
};

}  // namespace levin::cli
