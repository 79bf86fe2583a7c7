#pragma once

#include "levin/hub.hpp"
#include "levin/models/folder.hpp"

/// The names of release 0.1.
namespace levin::bert {

using hub::DownloadOptions;
using hub::DownloadProgress;
using models::download_model;

}  // namespace levin::bert

// A call without a namespace finds them by their arguments.
namespace levin::hub {
using models::download_model;
using models::find_model;
}  // namespace levin::hub
