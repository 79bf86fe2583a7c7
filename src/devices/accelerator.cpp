#include "levin/accelerator.hpp"

#include <algorithm>
#include <array>

#include "core/fail.hpp"
#include "pjrt/backend.hpp"
#include "pjrt/background.hpp"

namespace levin {
namespace {

// In the order of `AcceleratorKind`.
constexpr std::array<std::string_view, 6> kKindNames{"auto", "cpu", "gpu", "tpu", "xla-cpu", "plugin"};

}  // namespace

std::string_view to_string(AcceleratorKind kind) { return kKindNames.at(static_cast<std::size_t>(kind)); }

AcceleratorKind parse_accelerator_kind(std::string_view name) {
  const auto* found = std::ranges::find(kKindNames, name);
  if (found == kKindNames.end())
    refuse("'{}' is not an accelerator: use auto, cpu, gpu, tpu or xla-cpu", name);
  return static_cast<AcceleratorKind>(found - kKindNames.begin());
}

std::string_view to_string(Strategy strategy) {
  if (strategy == Strategy::fully_sharded) return "fully-sharded";
  return strategy == Strategy::sharded ? "sharded" : "replicated";
}

Strategy parse_strategy(std::string_view name) {
  for (const Strategy strategy : {Strategy::replicated, Strategy::sharded, Strategy::fully_sharded}) {
    if (name == to_string(strategy)) return strategy;
  }
  refuse("Levin has no strategy '{}': use replicated, sharded or fully-sharded", name);
}

std::int64_t programs_compiled() { return pjrt::compile_counts().compiled; }

bool is_compiling() { return pjrt::is_compiling(); }

}  // namespace levin
