# levin::levin, the shared library, and the layers that it is made of.

add_library(levin_library SHARED)
add_library(levin::levin ALIAS levin_library)
levin_configure(levin_library)
# Programs keep compiling against later versions, but option structs grow. So the name has the minor version.
set_target_properties(levin_library PROPERTIES OUTPUT_NAME levin EXPORT_NAME levin
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib LINK_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/exports.map)
target_include_directories(levin_library PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_options(levin_library PRIVATE LINKER:--version-script=${CMAKE_CURRENT_LIST_DIR}/exports.map)

levin_precompile(levin_headers)

# levin_layer(<name> [USES <layer>...] [LINKS <target>...]) adds the current folder to the library. It is also
# the static library levin_<name>, through which tests reach what is not exported.
function(levin_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "USES;LINKS")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(levin_${name} STATIC ${sources})
  levin_configure(levin_${name})
  target_precompile_headers(levin_${name} REUSE_FROM levin_headers)
  target_compile_definitions(levin_${name} PRIVATE LEVIN_OWN_SOURCE)  # See SourceLine in tensor.hpp.
  list(TRANSFORM arg_USES PREPEND levin_)
  target_include_directories(levin_${name}
    PUBLIC ${PROJECT_SOURCE_DIR}/include PRIVATE ${PROJECT_SOURCE_DIR}/src)
  set(links fmt::fmt Threads::Threads ${arg_LINKS})
  target_link_libraries(levin_${name} PUBLIC ${arg_USES} PRIVATE ${links})
  target_sources(levin_library PRIVATE $<TARGET_OBJECTS:levin_${name}>)
  target_link_libraries(levin_library PRIVATE ${links})
  add_dependencies(levin_library levin_${name})
endfunction()
