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

# Cold code sets a run up or reports on it, and takes next to none of its time. At -O1 it compiles a fifth sooner.
# A precompiled header serves only its own level of optimization.
set(levin_cold_option $<$<CONFIG:Release>:-O1>)
levin_precompile(levin_cold_headers OPTIONS ${levin_cold_option})

function(levin_mark_cold target)
  # At -O1, GCC 12 takes the unused alternatives of a std::variant for uninitialized values.
  target_compile_options(${target} PRIVATE ${levin_cold_option} $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
  set_target_properties(${target} PROPERTIES PRECOMPILE_HEADERS_REUSE_FROM levin_cold_headers)
  add_dependencies(${target} levin_cold_headers)
endfunction()

# levin_layer(<name> [USES <layer>...] [LINKS <target>...] [COLD <glob>...]) adds the current folder to the library.
# It is also the static library levin_<name>, through which tests reach what is not exported. COLD names the cold
# files of a layer that also has others.
function(levin_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "USES;LINKS;COLD")
  list(TRANSFORM arg_USES PREPEND levin_)
  set(links fmt::fmt Threads::Threads ${arg_LINKS})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  set(parts levin_${name})
  if(arg_COLD AND NOT LEVIN_OBJECTS_FROM)
    file(GLOB cold_sources CONFIGURE_DEPENDS ${arg_COLD})
    list(REMOVE_ITEM sources ${cold_sources})
    add_library(levin_${name}_cold OBJECT ${cold_sources})
    levin_mark_cold(levin_${name}_cold)
    list(APPEND parts levin_${name}_cold)
    list(APPEND sources $<TARGET_OBJECTS:levin_${name}_cold>)
  endif()
  add_library(levin_${name} STATIC ${sources})
  target_precompile_headers(levin_${name} REUSE_FROM levin_headers)
  foreach(part IN LISTS parts)
    levin_configure(${part})
    target_compile_definitions(${part} PRIVATE LEVIN_OWN_SOURCE)  # See SourceLine in tensor.hpp.
    target_include_directories(${part} PUBLIC ${PROJECT_SOURCE_DIR}/include PRIVATE ${PROJECT_SOURCE_DIR}/src)
    target_link_libraries(${part} PUBLIC ${arg_USES} PRIVATE ${links})
    target_sources(levin_library PRIVATE $<TARGET_OBJECTS:${part}>)
  endforeach()
  target_link_libraries(levin_library PRIVATE ${links})
  add_dependencies(levin_library levin_${name})
endfunction()

# levin_install_modules(<folder> <folder for licences>) installs the parts that the library loads when it needs them.
function(levin_install_modules folder licences)
  if(TARGET levin_mpi)
    install(TARGETS levin_mpi DESTINATION ${folder})
  endif()
  if(TARGET levin_arrow)
    get_property(libraries GLOBAL PROPERTY LEVIN_ARROW_LIBRARIES)
    get_property(notices GLOBAL PROPERTY LEVIN_ARROW_NOTICES)
    install(TARGETS levin_arrow DESTINATION ${folder})
    install(FILES ${libraries} DESTINATION ${folder})
    install(FILES ${notices} DESTINATION ${licences}/arrow)
  endif()
endfunction()
