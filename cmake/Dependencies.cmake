# Finds what Levin is built on, and names the package to install for whatever is missing.

# levin_require(<CMake package> <Debian package> [find_package arguments...])
macro(levin_require name debian_package)
  find_package(${name} QUIET ${ARGN})
  if(NOT ${name}_FOUND)
    list(APPEND levin_missing "${name} (package ${debian_package})")
  endif()
endmacro()

# levin_require_library(<library> <header> <Debian package>) defines the target levin_deps::<library>. It serves
# libraries whose CMake files are absent from some distributions, or ask for more than Levin uses.
macro(levin_require_library name header debian_package)
  find_path(LEVIN_${name}_INCLUDE_DIR ${header})
  find_library(LEVIN_${name}_LIBRARY ${name})
  if(LEVIN_${name}_INCLUDE_DIR AND LEVIN_${name}_LIBRARY)
    add_library(levin_deps::${name} UNKNOWN IMPORTED)
    set_target_properties(levin_deps::${name} PROPERTIES
      IMPORTED_LOCATION ${LEVIN_${name}_LIBRARY}
      INTERFACE_INCLUDE_DIRECTORIES ${LEVIN_${name}_INCLUDE_DIR})
  else()
    list(APPEND levin_missing "${name} (package ${debian_package})")
  endif()
endmacro()

set(levin_missing "")
levin_require(Threads libc6-dev)
levin_require(OpenMP g++ COMPONENTS CXX)
levin_require(fmt libfmt-dev)
levin_require(nlohmann_json nlohmann-json3-dev)
levin_require(ZLIB zlib1g-dev)
levin_require(CURL libcurl4-openssl-dev)
levin_require(OpenSSL libssl-dev COMPONENTS Crypto)
levin_require_library(dnnl oneapi/dnnl/dnnl.h libdnnl-dev)
levin_require_library(hwy hwy/highway.h libhwy-dev)
levin_require_library(pugixml pugixml.hpp libpugixml-dev)
levin_require_library(utf8proc utf8proc.h libutf8proc-dev)
levin_require_library(xxhash xxhash.h libxxhash-dev)
levin_require_library(yaml-cpp yaml-cpp/yaml.h libyaml-cpp-dev)
levin_require_library(zip zip.h libzip-dev)
levin_require_library(zstd zstd.h libzstd-dev)
if(LEVIN_BUILD_COMMAND OR LEVIN_BUILD_TESTS)
  # Their headers alone, so that the command needs no library for them when it runs.
  find_path(LEVIN_TOML_INCLUDE_DIR toml++/toml.h)
  if(NOT LEVIN_TOML_INCLUDE_DIR)
    list(APPEND levin_missing "toml++ (package libtomlplusplus-dev)")
  endif()
  find_path(LEVIN_BEAST_INCLUDE_DIR boost/beast/http.hpp)
  if(NOT LEVIN_BEAST_INCLUDE_DIR)
    list(APPEND levin_missing "Boost.Beast (package libboost-dev)")
  endif()
endif()
if(LEVIN_BUILD_TESTS)
  levin_require(GTest "libgtest-dev and libgmock-dev")
endif()

if(levin_missing)
  list(JOIN levin_missing "\n  " levin_missing)
  message(FATAL_ERROR "Missing dependencies:\n  ${levin_missing}\n`make deps` installs them on Debian and Ubuntu.")
endif()

# Where scripts/fetch-wheel puts what no distribution has.
if(NOT "$ENV{XDG_CACHE_HOME}" STREQUAL "")
  set(levin_cache "$ENV{XDG_CACHE_HOME}/levin")
else()
  set(levin_cache "$ENV{HOME}/.cache/levin")
endif()

# From 12.2, fmt/core.h declares fmt::format only on request. With older versions it is much the lighter header.
if(fmt_VERSION VERSION_GREATER_EQUAL 12.2)
  set(levin_fmt_definitions FMT_DEPRECATED_HEAVY_CORE)
endif()
