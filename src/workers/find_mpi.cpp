#include "workers/find_mpi.hpp"

#include <sstream>

#include "core/environment.hpp"
#include "core/fail.hpp"
#include "core/files.hpp"
#include "core/shared_library.hpp"
#include "levin/version.hpp"

#ifndef LEVIN_MPIRUN_OF_BUILD
#define LEVIN_MPIRUN_OF_BUILD ""
#endif

namespace levin::workers {

namespace fs = std::filesystem;

fs::path find_module() {
  fs::path file = own_folder() / "levin" / fmt::format("mpi-{}.so", version());
  if (file.is_absolute() && is_present(file)) return file;
  fail(
      "this build of Levin has no MPI module, which several workers need; install libopenmpi-dev and build "
      "again");
}

// The launcher must be of the same MPI as the module, so the one beside that comes before those on the path.
fs::path find_mpirun() {
  if (const auto named = environment_variable("LEVIN_MPIRUN"); named && !named->empty()) return *named;
  if (may_run(LEVIN_MPIRUN_OF_BUILD)) return LEVIN_MPIRUN_OF_BUILD;
  std::istringstream folders(environment_variable("PATH").value_or(""));
  for (std::string folder; std::getline(folders, folder, ':');) {
    fs::path file = fs::path(folder) / "mpirun";
    if (file.is_absolute() && may_run(file)) return file;
  }
  fail("starting workers needs Open MPI's mpirun, which is not on the PATH; install openmpi-bin");
}

std::unique_ptr<Mpi> start_mpi() {
  // Open MPI's own components look for its symbols in the global scope.
  const LoadedFunction start = load_function(find_module(), kStartMpi, Symbols::global);
  if (start.address == nullptr) fail("cannot load MPI ({}); install openmpi-bin", start.error);
  std::unique_ptr<Mpi> mpi(reinterpret_cast<StartMpi>(start.address)());
  if (!mpi)
    refuse("MPI has been started in this process already; make one levin::Workers, and leave MPI to it");
  return mpi;
}

}  // namespace levin::workers
