#pragma once

#include <filesystem>
#include <string>

namespace levin {

struct LoadedFunction {
  bool has_library = false;
  void* address = nullptr;
  std::string error;  ///< The loader's reason, if there is no address.
};

/// Whether the libraries that are loaded later can see a library's symbols.
enum class Symbols : bool { local, global };

/// Loads a shared library, which is never unloaded, and finds a function in it.
LoadedFunction load_function(const std::filesystem::path& library, const char* name, Symbols symbols);

/// The folder of Levin's own shared library or, where Levin is linked statically, of the program.
std::filesystem::path own_folder();

std::filesystem::path own_program();

}  // namespace levin
