#include "workers/launcher.hpp"

#include <array>
#include <list>
#include <string>
#include <utility>
#include <vector>

#include "core/child_process.hpp"
#include "core/environment.hpp"
#include "core/fail.hpp"
#include "core/scratch_folder.hpp"
#include "core/shared_library.hpp"
#include "workers/find_mpi.hpp"

namespace levin::workers {
namespace {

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

// Open MPI 5 says this whenever a run is stopped or refused, and has no setting against it.
constexpr std::string_view kNeedlessRemark =
    "prterun detected that one or more processes exited with non-zero";

bool is_rule(std::string_view line) { return line.starts_with("----------------------------------------"); }

// Drops that remark, with the rules of dashes around it, from what `mpirun` prints.
class RemarkFilter {
 public:
  std::string operator()(std::string_view block) {
    if (block.empty()) return remark_ + line_;
    std::string kept;
    for (const char letter : block) {
      line_ += letter;
      if (letter == '\n' || letter == '\r') kept += take_line(std::exchange(line_, {}));
    }
    return kept;
  }

 private:
  std::string take_line(const std::string& line) {
    const bool is_needless = remark_.find(kNeedlessRemark) != std::string::npos;
    const bool may_be_needless = remark_.empty() ? is_rule(line) : line.starts_with(kNeedlessRemark);
    if (!is_needless && !may_be_needless) return std::exchange(remark_, {}) + line;
    remark_ += line;
    if (is_needless && is_rule(line)) remark_.clear();
    return {};
  }

  std::string line_;
  std::string remark_;  // From its first rule of dashes on, while it lacks the second.
};

std::vector<std::string> mpirun_command(int count, std::span<const char* const> arguments) {
  std::vector<std::string> command{find_mpirun(), "-n", std::to_string(count), "--host"};
  command.insert(command.end(), {fmt::format("localhost:{}", count), "--oversubscribe", "--bind-to", "none",
                                 "--allow-run-as-root", "--stdin", "none", own_program()});
  for (const std::string_view argument : arguments) {
    if (argument == ":") refuse("an argument of ':' alone cannot pass through mpirun");
    command.emplace_back(argument);
  }
  return command;
}

}  // namespace

int launch(int count, std::span<const char* const> arguments) {
  find_module();
  std::vector<std::string> command = mpirun_command(count, arguments);
  const ScratchFolder scratch(shared_memory_folder(), "levin-workers");
  std::list<ScopedEnvironment> environment;
  environment.emplace_back(kLaunched, terminal_of_errors());
  for (const auto& [name, value] : kLocalSettings) hold_default(environment, name, value);
  for (const char* name : kScratchSettings) hold_default(environment, name, scratch.path());
  return run_child(std::move(command), RemarkFilter());
}

void watch_over_launched_worker() {
  const std::optional<std::string> terminal = environment_variable(kLaunched);
  if (!terminal) return;
  remove_environment_variable(kLaunched);
  const std::string rank = environment_variable("OMPI_COMM_WORLD_RANK").value_or("0");
  // The progress bar needs the terminal itself, and `mpirun` gives its workers pipes.
  if (rank == "0") write_errors_to(*terminal);
  go_on_in_child("worker " + rank);
}

}  // namespace levin::workers
