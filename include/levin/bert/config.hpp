#pragma once

#include "levin/models/config.hpp"

/// The names of release 0.1.
namespace levin::bert {

using models::Config;

}  // namespace levin::bert
