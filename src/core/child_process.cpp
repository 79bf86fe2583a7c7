#include "core/child_process.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <thread>

#include "core/fail.hpp"
#include "core/files.hpp"
#include "core/signals.hpp"

namespace levin {
namespace {

using Clock = std::chrono::steady_clock;

sigset_t stop_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGINT, SIGTERM, SIGUSR1}) sigaddset(&signals, signal);
  if (!is_under_nohup()) sigaddset(&signals, SIGHUP);
  return signals;
}

// A child that the kernel kills when this process ends, however that happens.
pid_t fork_dependant() {
  std::fflush(nullptr);
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child < 0) fail("cannot start a process: {}", last_error());
  if (child == 0 && (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)) _exit(1);
  return child;
}

[[noreturn]] void become(std::vector<std::string> command, sigset_t mask) {
  setsid();
  // Slurm and systemd send these to every process.
  sigaddset(&mask, SIGTERM);
  sigaddset(&mask, SIGHUP);
  sigprocmask(SIG_SETMASK, &mask, nullptr);
  std::vector<char*> words(command.size() + 1);
  for (std::size_t i = 0; i < command.size(); ++i) words[i] = command[i].data();
  execv(words[0], words.data());
  fmt::print(stderr, "levin: cannot run {}: {}\n", words[0], last_error());
  _exit(1);
}

struct Pipe {
  Pipe() {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) fail("cannot make a pipe: {}", last_error());
    reading = Descriptor(ends[0]);
    writing = Descriptor(ends[1]);
  }

  Descriptor reading;
  Descriptor writing;
};

// Copies a child's output to one of this process's streams, until the child has gone.
void relay(Pipe pipe, int stream, const OutputFilter& filter) {
  pipe.writing = Descriptor();
  std::array<char, 4096> space{};
  std::string_view block;
  do {
    block = {space.data(), pipe.reading.read_some(space).value_or(0)};
    write_all(stream, filter ? filter(block) : std::string(block));
  } while (!block.empty());
}

int wait_and_pass_on_signals(pid_t child, const sigset_t& awaited) {
  int first_signal = 0;
  Clock::time_point relayed;
  int ending = 0;
  while (waitpid(child, &ending, WNOHANG) != child) {
    const int signal = sigwaitinfo(&awaited, nullptr);
    // An echo that is passed on would end the workers with no checkpoint.
    if (signal < 0 || signal == SIGCHLD || Clock::now() - relayed < kSignalEcho) continue;
    if (signal == SIGHUP && first_signal != 0) continue;
    if (first_signal == 0) first_signal = signal;
    relayed = Clock::now();
    kill(child, SIGUSR1);
  }
  const int status = WIFEXITED(ending) ? WEXITSTATUS(ending) : exit_status_of(WTERMSIG(ending));
  return status == exit_status_of(SIGUSR1) && first_signal != 0 ? exit_status_of(first_signal) : status;
}

}  // namespace

int run_child(std::vector<std::string> command, const OutputFilter& filter_errors) {
  sigset_t awaited = stop_signals();
  sigset_t earlier_mask;
  sigaddset(&awaited, SIGCHLD);
  std::signal(SIGCHLD, SIG_DFL);
  sigprocmask(SIG_BLOCK, &awaited, &earlier_mask);
  std::signal(SIGPIPE, SIG_IGN);
  Pipe output;
  Pipe errors;
  const pid_t child = fork_dependant();
  if (child == 0) {
    dup2(output.writing.get(), STDOUT_FILENO);
    dup2(errors.writing.get(), STDERR_FILENO);
    become(std::move(command), earlier_mask);
  }
  const std::jthread output_relay(relay, std::move(output), STDOUT_FILENO, OutputFilter());
  const std::jthread error_relay(relay, std::move(errors), STDERR_FILENO, filter_errors);
  return wait_and_pass_on_signals(child, awaited);
}

void go_on_in_child(const std::string& name) {
  // `mpirun` signals the process group, so the child gets its own copy of each.
  const sigset_t signals = stop_signals();
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const pid_t child = fork_dependant();
  if (child == 0) {
    sigprocmask(SIG_UNBLOCK, &signals, nullptr);
    return;
  }
  int ending = 0;
  while (waitpid(child, &ending, 0) < 0 && errno == EINTR) continue;
  if (WIFEXITED(ending)) _exit(WEXITSTATUS(ending));
  const int signal = WTERMSIG(ending);
  if (sigismember(&signals, signal) == 1) _exit(exit_status_of(signal));
  fmt::print(stderr, "levin: {} (process {}) died of signal {} ({}), so the job ends\n", name, child, signal,
             strsignal(signal));
  _exit(1);
}

std::string terminal_of_errors() {
  const char* terminal = ttyname(STDERR_FILENO);
  return terminal != nullptr ? terminal : "";
}

void write_errors_to(const std::string& terminal) {
  const Descriptor file(open(terminal.c_str(), O_WRONLY | O_NOCTTY | O_CLOEXEC));
  if (file) dup2(file.get(), STDERR_FILENO);
}

}  // namespace levin
