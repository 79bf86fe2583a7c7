#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

/// Processes that die with their parent. Both functions take over the signals of the calling process.
namespace levin {

/// Gives what to pass on for a block of a child's output. The last block is empty.
using OutputFilter = std::function<std::string(std::string_view block)>;

/// Runs `command` in a session of its own, and gives the status to exit with. Each signal to stop reaches the
/// child as SIGUSR1. The child writes to pipes that are always read, so none of its writes fails.
int run_child(std::vector<std::string> command, const OutputFilter& filter_errors);

/// Returns in a new process. The calling one stays behind to exit with that one's status, and prints `name`
/// if it was killed.
void go_on_in_child(const std::string& name);

/// The name of the terminal that standard error goes to, or nothing.
std::string terminal_of_errors();

/// Does nothing if the terminal cannot be opened.
void write_errors_to(const std::string& terminal);

}  // namespace levin
