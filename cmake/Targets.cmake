# The settings that all of Levin's targets share. None of them leaks into a parent project.

function(levin_configure target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF POSITION_INDEPENDENT_CODE ON
    CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
  # Option structs are filled by designated initializers, which leave most members at their defaults.
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wno-missing-field-initializers)
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    # GCC 12 reports overlaps and overflows inside std::string that do not exist.
    target_compile_options(${target} PRIVATE -Wno-restrict -Wno-array-bounds -Wno-stringop-overflow -Wno-stringop-overread)
    # GCC otherwise starts to collect its garbage at 128 MB, which takes a twelfth of its time.
    target_compile_options(${target} PRIVATE --param=ggc-min-heapsize=524288)
  endif()
  target_compile_definitions(${target} PRIVATE ${levin_fmt_definitions})
  if(LEVIN_WARNINGS_AS_ERRORS)
    target_compile_options(${target} PRIVATE -Werror)
  endif()
endfunction()

# levin_precompile(<name> [OPTIONS <flag>...] [HEADERS <header>...]) adds a target whose precompiled header
# other targets take by `target_precompile_headers(<target> REUSE_FROM <name>)`. They must have the same OPTIONS.
# A third of the time for a file would otherwise go into reading the standard library and fmt.
function(levin_precompile name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "OPTIONS;HEADERS")
  file(CONFIGURE OUTPUT ${name}.cpp CONTENT "")
  add_library(${name} OBJECT ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
  levin_configure(${name})
  target_compile_options(${name} PRIVATE ${arg_OPTIONS})
  # Clang would refuse a header that comes from ccache, for the times of the files that it was made from.
  target_compile_options(${name} PRIVATE "$<$<CXX_COMPILER_ID:Clang>:SHELL:-Xclang -fno-pch-timestamp>")
  target_link_libraries(${name} PRIVATE fmt::fmt Threads::Threads)
  set(headers algorithm array atomic bit charconv chrono cmath condition_variable cstring deque filesystem
    functional future map memory mutex numeric optional set span stop_token string thread unordered_map variant
    vector fmt/format.h fmt/ranges.h ${arg_HEADERS})
  list(TRANSFORM headers REPLACE ".+" "<\\0>")
  target_precompile_headers(${name} PRIVATE ${headers})
endfunction()
