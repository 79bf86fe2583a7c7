#include <fmt/core.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <new>
#include <string>
#include <vector>

#include "cli/command.hpp"
#include "cli/completion.hpp"
#include "cli/help.hpp"
#include "cli/terminal.hpp"
#include "levin/accelerator.hpp"
#include "levin/error.hpp"
#include "levin/version.hpp"

namespace levin::cli {
namespace {

constexpr int kFailure = 1;
constexpr int kWrongCall = 2;
constexpr int kSignalled = 128;

const Command& find_command(std::string_view name) {
  std::vector<std::string_view> names;
  for (const auto& command : commands()) {
    if (command.name == name) return command;
    names.push_back(command.name);
  }
  const auto meant = closest(name, names);
  throw InputError(fmt::format("unknown command '{}'; {}", name,
                               meant ? fmt::format("did you mean {}?", *meant) : "see `levin --help`"));
}

int dispatch(std::vector<std::string> arguments) try {
  if (arguments.empty()) {
    print_err("{}", program_help());
    return kWrongCall;
  }
  if (arguments[0] == "--version") {
    print_out("levin {}\n", version());
    return 0;
  }
  if (arguments[0] == "--help" || arguments[0] == "-h" || arguments[0] == "help") {
    if (arguments.size() == 1) throw HelpRequest{program_help()};
    arguments = {arguments[1], "--help"};
  }
  const bool completes = arguments[0] == "--complete" && arguments.size() > 1;
  if (completes) arguments.erase(arguments.begin());
  if (completes && arguments.size() == 1) throw HelpRequest{complete_command(arguments[0])};
  const Command& command = find_command(arguments[0]);
  Flags flags(command, {arguments.begin() + 1, arguments.end()},
              completes ? Flags::Purpose::complete : Flags::Purpose::run);
  return command.run(flags);
} catch (const HelpRequest& help) {
  print_out("{}", help.text);
  return 0;
}

int report(const char* message, int status) {
  std::cerr << "levin: error: " << message << '\n';
  return status;
}

int run(std::vector<std::string> arguments) try {
  const int status = dispatch(std::move(arguments));
  // The signal that stopped a run may have ended the reader of its output too.
  if (status < kSignalled) flush_output();
  return status;
} catch (const ClosedOutput&) {
  return kSignalled + SIGPIPE;
} catch (const InputError& error) {
  return report(error.what(), kWrongCall);
} catch (const std::bad_alloc&) {
  return report("out of memory", kFailure);
} catch (const std::exception& error) {
  return report(error.what(), kFailure);
}

}  // namespace
}  // namespace levin::cli

int main(int argc, char** argv) {
  const levin::cli::StandardStreams streams;
  const int status = levin::cli::run({argv + 1, argv + argc});
  if (!levin::is_compiling()) return status;
  std::cout.flush();
  std::fflush(nullptr);
  std::_Exit(status);  // No one needs that program any more.
}
