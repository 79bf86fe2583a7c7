#include "core/shared_library.hpp"

#include <dlfcn.h>

namespace levin {

LoadedFunction load_function(const std::filesystem::path& library, const char* name, Symbols symbols) {
  const int scope = symbols == Symbols::global ? RTLD_GLOBAL : RTLD_LOCAL;
  // An absolute path keeps the loader from searching for the name.
  void* handle = dlopen(std::filesystem::absolute(library).c_str(), RTLD_NOW | scope);
  void* address = handle == nullptr ? nullptr : dlsym(handle, name);
  const char* error = address == nullptr ? dlerror() : nullptr;
  return {.has_library = handle != nullptr, .address = address, .error = error == nullptr ? "" : error};
}

void* load_library(const std::filesystem::path& file_or_name) {
  return dlopen(file_or_name.c_str(), RTLD_NOW | RTLD_LOCAL);
}

void* find_function(void* library, const char* name) {
  return library == nullptr ? nullptr : dlsym(library, name);
}

std::filesystem::path own_folder() {
  Dl_info file{};
  dladdr(reinterpret_cast<void*>(&own_folder), &file);
  const bool is_library = file.dli_fname != nullptr && std::filesystem::path(file.dli_fname).is_absolute();
  std::error_code ignored;
  return std::filesystem::canonical(is_library ? file.dli_fname : "/proc/self/exe", ignored).parent_path();
}

std::filesystem::path own_program() { return std::filesystem::read_symlink("/proc/self/exe"); }

}  // namespace levin
