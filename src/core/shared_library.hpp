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

/// Loads a library with local symbols, and never unloads it. A bare name is one that is loaded already, or
/// that the system's loader finds. Gives null if that fails.
void* load_library(const std::filesystem::path& file_or_name);

/// Null if the library is null too.
void* find_function(void* library, const char* name);

/// The folder of Levin's own shared library or, where Levin is linked statically, of the program.
std::filesystem::path own_folder();

std::filesystem::path own_program();

}  // namespace levin
