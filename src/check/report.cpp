#include "check/report.hpp"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <regex>

#include "core/environment.hpp"
#include "core/files.hpp"
#include "core/machine.hpp"
#include "core/scratch_folder.hpp"
#include "devices/hardware.hpp"
#include "devices/listing.hpp"
#include "levin/version.hpp"

namespace levin::check {
namespace {

using Json = nlohmann::ordered_json;

std::regex literally(const std::string& text, const std::string& edge) {
  return std::regex(edge + std::regex_replace(text, std::regex(R"([^\w\s])"), R"(\$&)") + edge);
}

// A space would end any other path. The longest come first.
std::vector<std::filesystem::path> with_spaces(std::vector<std::filesystem::path> paths) {
  std::error_code ignored;
  paths.insert(paths.end(), {std::filesystem::current_path(ignored), temporary_folder()});
  for (const char* name : {"HOME", "TPU_LIBRARY_PATH", "VIRTUAL_ENV", "CONDA_PREFIX"})
    paths.emplace_back(environment_variable(name).value_or(""));
  std::vector<std::filesystem::path> found;
  for (const std::filesystem::path& given : paths) {
    for (std::filesystem::path path : {given, std::filesystem::weakly_canonical(given, ignored)}) {
      for (; path.string().find(' ') != std::string::npos; path = path.parent_path()) found.push_back(path);
    }
  }
  std::ranges::sort(found, std::greater(), [](const auto& path) { return path.native().size(); });
  return found;
}

Json describe(const DeviceSurvey& survey) {
  Json found = Json::array();
  for (const FoundDevices& devices : survey.found) {
    found.push_back({{"kind", to_string(devices.kind)},
                     {"model", devices.model},
                     {"count", devices.count},
                     {"bf16", devices.computes_in_bf16},
                     {"has_plugin", !devices.plugin.empty()}});
  }
  return found;
}

// Their values may be private.
Json variables_that_are_set() {
  Json names = Json::array();
  for (const char* name :
       {"CUDA_VISIBLE_DEVICES", "JAX_SKIP_CUDA_CONSTRAINTS_CHECK", "LEVIN_CUDNN_ATTENTION",
        "LIBTPU_INIT_ARGS", "TPU_LIBRARY_PATH", "TPU_VISIBLE_CHIPS", "TPU_WORKER_HOSTNAMES",
        "XLA_CLIENT_MEM_FRACTION", "XLA_FLAGS", "XLA_PYTHON_CLIENT_MEM_FRACTION",
        "XLA_PYTHON_CLIENT_PREALLOCATE", "XLA_USE_BF16"}) {
    if (environment_variable(name)) names.push_back(name);
  }
  return names;
}

}  // namespace

std::string without_private_words(std::string text, const std::vector<std::filesystem::path>& paths) {
  // A compiler may quote a whole program, and a regular expression takes stack for each letter.
  constexpr std::size_t kMostLetters = 4000;
  text.resize(std::min(text.size(), kMostLetters));
  for (const std::filesystem::path& path : with_spaces(paths))
    text = std::regex_replace(text, literally(path.string(), ""), "/folder");
  // All words with a slash, but for the system's own files, the plugin's sources, and such as v2/v3.
  static const std::regex kPath(
      R"((^|[\s'"(=,\[])(?!/(?:dev|proc|sys)/|(?:external/|third_party/|xla/)\S*\.(?:cc|h)\b|v?\d+/v?\d+\b))"
      R"([^\s'"(=,\[]*/[^\s'"),]*)");
  text = std::regex_replace(text, kPath, "$1<path>");
  text = std::regex_replace(
      text, std::regex(R"(\b(\d{1,3}\.){3}\d{1,3}\b|([\da-f]{0,4}:){3,7}[\da-f]{1,4}\b)"), "<address>");
  text = std::regex_replace(text, std::regex(R"(\b(GPU|MIG)-[\da-f-]{8,})"), "<device>");
  std::vector<std::string> names =
      devices::split_list(environment_variable("TPU_WORKER_HOSTNAMES").value_or(""), ',');
  names.insert(names.end(), {host_name(), environment_variable("USER").value_or("")});
  for (const std::string& name : names) {
    if (!name.empty()) text = std::regex_replace(text, literally(name, R"(\b)"), "<name>");
  }
  return text;
}

void write_report(const std::filesystem::path& file, const Accelerator& accelerator,
                  const DeviceSurvey& survey, const std::vector<CheckResult>& results,
                  const std::string& unfinished) {
  std::vector plugins{accelerator.plugin};
  for (const FoundDevices& devices : survey.found) plugins.push_back(devices.plugin);
  Json checks = Json::array();
  for (const CheckResult& result : results) {
    checks.push_back({{"name", result.name},
                      {"passed", result.passed},
                      {"detail", without_private_words(result.detail, plugins)},
                      {"seconds", std::round(result.seconds * 10) / 10}});
  }
  const Json report{{"levin", version()},
                    {"passed", unfinished.empty() && std::ranges::all_of(results, &CheckResult::passed)},
                    {"unfinished", unfinished.empty() ? Json() : Json(unfinished)},
                    {"selected", to_string(survey.selected)},
                    {"found", describe(survey)},
                    {"gpu_driver", devices::gpu_driver_version(system_root())},
                    {"variables", variables_that_are_set()},
                    {"checks", checks}};
  write_file(file, report.dump(2, ' ', false, Json::error_handler_t::replace) + '\n');
}

}  // namespace levin::check
