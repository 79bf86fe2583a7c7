#include "pjrt/client/plugin.hpp"

#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>

#include "core/fail.hpp"
#include "core/shared_library.hpp"

namespace levin::pjrt {
namespace {

namespace fs = std::filesystem;

// The first version whose tables carry a version, and whose structs start as today's do.
constexpr int kOldestMinorVersion = 40;

const PJRT_Api& open_library(const fs::path& file) {
  const LoadedFunction found = load_function(file, "GetPjrtApi", Symbols::local);
  if (!found.has_library) refuse("cannot load the PJRT plugin {}", found.error);
  const auto get_api = reinterpret_cast<const PJRT_Api* (*)()>(found.address);
  const PJRT_Api* api = get_api == nullptr ? nullptr : get_api();
  if (api == nullptr) refuse("{} is not a PJRT plugin: it has no GetPjrtApi that answers", file.string());
  const PJRT_Api_Version& version = api->pjrt_api_version;
  if (version.major_version != PJRT_API_MAJOR || version.minor_version < kOldestMinorVersion) {
    refuse(
        "{} has version {}.{} of the PJRT interface, and Levin needs {}.{} or a later {}.x: install another",
        file.string(), version.major_version, version.minor_version, PJRT_API_MAJOR, kOldestMinorVersion,
        PJRT_API_MAJOR);
  }
  return *api;
}

void describe(const Option& option, PJRT_NamedValue& named) {
  named.value_size = 1;
  if (const auto* flag = std::get_if<bool>(&option)) {
    named.type = PJRT_NamedValue_kBool;
    named.bool_value = *flag;
  } else if (const auto* integer = std::get_if<std::int64_t>(&option)) {
    named.type = PJRT_NamedValue_kInt64;
    named.int64_value = *integer;
  } else if (const auto* real = std::get_if<float>(&option)) {
    named.type = PJRT_NamedValue_kFloat;
    named.float_value = *real;
  } else if (const auto* text = std::get_if<std::string>(&option)) {
    named.type = PJRT_NamedValue_kString;
    named.string_value = text->data();
    named.value_size = text->size();
  } else {
    const auto& integers = std::get<std::vector<std::int64_t>>(option);
    named.type = PJRT_NamedValue_kInt64List;
    named.int64_array_value = integers.data();
    named.value_size = integers.size();
  }
}

}  // namespace

std::string missing_support() { return {}; }

fs::path cpu_plugin_of_build() { return LEVIN_CPU_PLUGIN; }

const Plugin& Plugin::load(const fs::path& file) {
  static std::mutex mutex;
  // Never destroyed: a plugin's threads may call back while the process exits.
  static auto& plugins = *new std::map<const PJRT_Api*, Plugin>;

  const std::scoped_lock lock(mutex);
  const PJRT_Api& api = open_library(file);
  if (const auto known = plugins.find(&api); known != plugins.end()) return known->second;
  return plugins.emplace(&api, Plugin(file, api)).first->second;
}

Plugin::Plugin(fs::path file, const PJRT_Api& api) : file_(std::move(file)) {
  std::memcpy(&api_, &api, std::min(api.struct_size, sizeof api_));
  call("initialize " + file_.string(), &PJRT_Api::PJRT_Plugin_Initialize, {});
}

void Plugin::await(std::string_view task, const Owned<PJRT_Event>& event) const {
  if (event) call(task, &PJRT_Api::PJRT_Event_Await, {.event = event.get()});
}

void Plugin::discard(PJRT_Error* error) const noexcept {
  if (error == nullptr) return;
  Padded args(PJRT_Error_Destroy_Args{.error = error});
  api_.PJRT_Error_Destroy(&args.fields);
}

void Plugin::fail_as_too_old(std::string_view task) const {
  fail("cannot {}: {}, at version {}.{} of the PJRT interface, lacks the function. Install a newer one", task,
       file_.string(), api_.pjrt_api_version.major_version, api_.pjrt_api_version.minor_version);
}

void Plugin::fail_with(std::string_view task, PJRT_Error* error) const {
  Padded args(PJRT_Error_Message_Args{.error = error});
  api_.PJRT_Error_Message(&args.fields);
  const std::string message(args.fields.message, args.fields.message_size);
  PJRT_Error_GetCode_Args kind{.error = error};
  try_call(&PJRT_Api::PJRT_Error_GetCode, kind);
  discard(error);
  if (kind.code == PJRT_Error_Code_RESOURCE_EXHAUSTED) {
    throw OutOfMemory(
        fmt::format("cannot {} for lack of device memory. Raise `update.accumulate`, or lower `batch_size` "
                    "or `sequence_length`. The "
                    "plugin says: {}",
                    task, message));
  }
  fail("cannot {}: {}", task, message);
}

std::vector<PJRT_NamedValue> named_values(const Options& options) {
  std::vector<PJRT_NamedValue> values;
  for (const auto& [name, option] : options) {
    values.push_back(
        {.struct_size = PJRT_NamedValue_STRUCT_SIZE, .name = name.data(), .name_size = name.size()});
    describe(option, values.back());
  }
  return values;
}

}  // namespace levin::pjrt
