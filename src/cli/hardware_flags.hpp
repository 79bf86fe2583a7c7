#pragma once

#include <memory>

#include "cli/flags.hpp"
#include "levin/accelerator.hpp"
#include "levin/precision.hpp"

namespace levin::cli {

enum class HardwareUse : std::uint8_t { training, inference };

void add_hardware_flags(Flags& flags, Accelerator& accelerator, std::shared_ptr<Precision>& precision,
                        HardwareUse use);

}  // namespace levin::cli
