// Stands in for the folder client/ in a build that has no PJRT header.
#include "core/fail.hpp"
#include "pjrt/backend.hpp"

namespace levin::pjrt {

std::string missing_support() {
  return "this build of Levin was made without the PJRT header, so it can load no plugin. Run "
         "scripts/fetch-pjrt and build again";
}

CompileCounts compile_counts() { return {}; }

std::filesystem::path cpu_plugin_of_build() { return {}; }

std::unique_ptr<graph::Backend> make_backend(const BackendSettings& /*settings*/) {
  fail("{}", missing_support());
}

std::unique_ptr<Compiler> make_compiler(const Topology& /*topology*/) { fail("{}", missing_support()); }

}  // namespace levin::pjrt
