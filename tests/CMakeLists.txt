include(GoogleTest)

levin_precompile(levin_test_headers OPTIONS -O0 HEADERS gmock/gmock.h)
target_link_libraries(levin_test_headers PRIVATE GTest::gmock)

function(levin_configure_test target)
  levin_configure(${target})
  target_precompile_headers(${target} REUSE_FROM levin_test_headers)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/tests)
  # The time goes into the library, and unoptimized tests compile in a third of the time.
  # A program would get -fPIE, with which GCC refuses the precompiled header.
  target_compile_options(${target} PRIVATE -O0 -fPIC)
  target_link_libraries(${target} PRIVATE fmt::fmt GTest::gmock)
endfunction()

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(levin_test_support STATIC ${support_sources})
levin_configure_test(levin_test_support)
target_link_libraries(levin_test_support PUBLIC levin_core)
set_source_files_properties(support/paths.cpp PROPERTIES COMPILE_DEFINITIONS
  "LEVIN_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\";LEVIN_BINARY_DIR=\"${PROJECT_BINARY_DIR}\"")

# levin_tests(<name> <target>...) builds the current folder's sources as <name>_tests, with the label <name>.
function(levin_tests name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(${name}_tests ${sources})
  levin_configure_test(${name}_tests)
  target_link_libraries(${name}_tests PRIVATE ${ARGN} levin_test_support GTest::gtest_main)
  gtest_discover_tests(${name}_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
    PROPERTIES LABELS ${name} TIMEOUT 900)
endfunction()

include(docs/Snippets.cmake)

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite ${suites})
  cmake_path(GET suite PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
