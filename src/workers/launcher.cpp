#include "workers/launcher.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <thread>
#include <vector>

#include "core/environment.hpp"
#include "core/fail.hpp"
#include "core/scratch_folder.hpp"
#include "workers/find_mpi.hpp"
#include "workers/relay.hpp"

namespace levin::workers {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kSignalled = 128;
constexpr std::array kStopSignals{SIGINT, SIGTERM, SIGUSR1};

// Tells a worker that the launcher started it, and names the launcher's terminal if there is one.
constexpr const char* kLaunched = "LEVIN_LAUNCHED_FROM";

// They keep the job on this host, off the network and quiet, unless the user has set them. Open MPI 5 starts
// its processes through PRRTE, which has settings of its own.
constexpr auto kLocalSettings = std::to_array<std::array<const char*, 2>>({
    {"OMPI_MCA_pml", "ob1"},
    {"OMPI_MCA_btl", "self,vader"},
    {"OMPI_MCA_plm", "isolated"},
    {"OMPI_MCA_oob_tcp_if_include", "lo"},
    {"OMPI_MCA_orte_execute_quiet", "1"},
    {"PRTE_MCA_plm", "ssh"},
    {"PRTE_MCA_plm_ssh_agent", "/bin/false"},
});

// Where Open MPI 4 and 5 put their shared memory and their sockets, which a killed job leaves behind.
constexpr std::array kScratchSettings{"OMPI_MCA_btl_vader_backing_directory", "OMPI_MCA_orte_tmpdir_base",
                                      "OMPI_MCA_btl_sm_backing_directory", "PRTE_MCA_prte_tmpdir_base"};
constexpr const char* kSharedMemory = "/dev/shm";

sigset_t stop_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : kStopSignals) sigaddset(&signals, signal);
  struct sigaction hangup {};
  sigaction(SIGHUP, nullptr, &hangup);
  if (hangup.sa_handler != SIG_IGN) sigaddset(&signals, SIGHUP);  // `nohup` has it ignored.
  return signals;
}

// A child that the kernel kills when this process ends, however that happens.
pid_t fork_dependant() {
  std::fflush(nullptr);
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child < 0) fail("cannot start a process: {}", std::strerror(errno));
  if (child == 0 && (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)) _exit(1);
  return child;
}

std::vector<std::string> mpirun_command(int count, std::span<const char* const> arguments) {
  std::vector<std::string> command{find_mpirun(), "-n", std::to_string(count), "--host"};
  command.insert(command.end(),
                 {fmt::format("localhost:{}", count), "--oversubscribe", "--bind-to", "none",
                  "--allow-run-as-root", "--stdin", "none", std::filesystem::read_symlink("/proc/self/exe")});
  for (const std::string_view argument : arguments) {
    if (argument == ":") refuse("an argument of ':' alone cannot pass through mpirun");
    command.emplace_back(argument);
  }
  return command;
}

[[noreturn]] void become_mpirun(std::vector<std::string> command, sigset_t mask,
                                const ScratchFolder& scratch) {
  for (const auto& [name, value] : kLocalSettings) setenv(name, value, 0);
  for (const char* name : kScratchSettings) setenv(name, scratch.path().c_str(), 0);
  setsid();
  // Slurm and systemd send these to every process.
  sigaddset(&mask, SIGTERM);
  sigaddset(&mask, SIGHUP);
  sigprocmask(SIG_SETMASK, &mask, nullptr);
  std::vector<char*> words(command.size() + 1);
  for (std::size_t i = 0; i < command.size(); ++i) words[i] = command[i].data();
  execv(words[0], words.data());
  fmt::print(stderr, "levin: cannot run {}: {}\n", words[0], std::strerror(errno));
  _exit(1);
}

// The progress bar needs the terminal itself, and `mpirun` gives its workers pipes.
void write_errors_to(const std::string& terminal) {
  const int descriptor = open(terminal.c_str(), O_WRONLY | O_NOCTTY | O_CLOEXEC);
  if (descriptor < 0) return;
  dup2(descriptor, STDERR_FILENO);
  close(descriptor);
}

}  // namespace

int launch(int count, std::span<const char* const> arguments) {
  find_module();
  std::vector<std::string> command = mpirun_command(count, arguments);
  const ScratchFolder scratch(access(kSharedMemory, W_OK) == 0 ? kSharedMemory : temporary_folder(),
                              "levin-workers");
  sigset_t awaited = stop_signals();
  sigset_t earlier_mask;
  sigaddset(&awaited, SIGCHLD);
  std::signal(SIGCHLD, SIG_DFL);
  sigprocmask(SIG_BLOCK, &awaited, &earlier_mask);
  std::signal(SIGPIPE, SIG_IGN);
  Relay output(STDOUT_FILENO);
  Relay errors(STDERR_FILENO);
  const pid_t mpirun = fork_dependant();
  if (mpirun == 0) {
    const char* terminal = ttyname(STDERR_FILENO);
    setenv(kLaunched, terminal != nullptr ? terminal : "", 1);
    output.connect_child();
    errors.connect_child();
    become_mpirun(std::move(command), earlier_mask, scratch);
  }
  const std::array relays{output.start(), errors.start()};

  int first_signal = 0;
  Clock::time_point relayed;
  int ending = 0;
  while (waitpid(mpirun, &ending, WNOHANG) != mpirun) {
    const int signal = sigwaitinfo(&awaited, nullptr);
    // `timeout` sends its signal twice, and a second one would end the workers with no checkpoint.
    if (signal < 0 || signal == SIGCHLD || Clock::now() - relayed < std::chrono::milliseconds(20)) continue;
    if (signal == SIGHUP && first_signal != 0) continue;
    if (first_signal == 0) first_signal = signal;
    relayed = Clock::now();
    kill(mpirun, SIGUSR1);
  }
  const int status = WIFEXITED(ending) ? WEXITSTATUS(ending) : kSignalled + WTERMSIG(ending);
  return status == kSignalled + SIGUSR1 && first_signal != 0 ? kSignalled + first_signal : status;
}

void watch_over_launched_worker() {
  const std::optional<std::string> terminal = environment_variable(kLaunched);
  if (!terminal) return;
  unsetenv(kLaunched);
  const std::string rank = environment_variable("OMPI_COMM_WORLD_RANK").value_or("0");
  if (rank == "0") write_errors_to(*terminal);

  // `mpirun` signals the process group, so the worker gets its own copy of each.
  const sigset_t signals = stop_signals();
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const pid_t worker = fork_dependant();
  if (worker == 0) {
    sigprocmask(SIG_UNBLOCK, &signals, nullptr);
    return;
  }
  int ending = 0;
  while (waitpid(worker, &ending, 0) < 0 && errno == EINTR) continue;
  if (WIFEXITED(ending)) _exit(WEXITSTATUS(ending));
  const int signal = WTERMSIG(ending);
  if (sigismember(&signals, signal) == 1) _exit(kSignalled + signal);
  fmt::print(stderr, "levin: worker {} (process {}) died of signal {} ({}), so the job ends\n", rank, worker,
             signal, strsignal(signal));
  _exit(1);
}

}  // namespace levin::workers
