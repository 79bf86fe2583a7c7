# Everything but main() is a library, where tests can reach it. Whoever links it brings Levin itself.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
add_library(levin_cli STATIC ${sources})
levin_configure(levin_cli)
levin_mark_cold(levin_cli)
target_include_directories(levin_cli PUBLIC ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(levin_cli PRIVATE levin_server fmt::fmt)
target_include_directories(levin_cli SYSTEM PRIVATE ${LEVIN_TOML_INCLUDE_DIR})
# toml++ is slow to optimize, and runs once.
set_source_files_properties(config_file.cpp PROPERTIES COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)

add_executable(levin main.cpp)
levin_configure(levin)
target_link_libraries(levin PRIVATE levin_cli levin::levin fmt::fmt)
set_target_properties(levin PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
