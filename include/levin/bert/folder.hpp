#pragma once

#include "levin/bert/config.hpp"
#include "levin/bert/hub.hpp"
#include "levin/models/folder.hpp"

/// The names of release 0.1.
namespace levin::bert {

using models::describe;
using models::find_model;
using models::HeadInfo;
using models::load_config;
using models::load_tokenizer;
using models::SavedModel;

}  // namespace levin::bert
