# Without the header there is no client to test. The tests of the command then fail, and say what is missing.
if(NOT TARGET levin_deps::pjrt)
  return()
endif()

levin_tests(pjrt levin_pjrt)

add_library(faulty_plugin MODULE faulty/plugin.cpp faulty/tracing.cpp)
levin_configure(faulty_plugin)
target_link_libraries(faulty_plugin PRIVATE levin_deps::pjrt ${CMAKE_DL_LIBS})
target_compile_definitions(faulty_plugin PRIVATE "LEVIN_REAL_PLUGIN=\"${LEVIN_PJRT_DIR}/xla_cpu_pjrt.so\"")
set_target_properties(faulty_plugin PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
foreach(suite pjrt devices cli)
  add_dependencies(${suite}_tests faulty_plugin)
endforeach()

foreach(library cudart.so.12 cublas.so.12 cudart.so.13 cublas.so.13 cudnn.so.9)
  add_library(staged_${library} MODULE faulty/nvidia.c)
  set_target_properties(staged_${library} PROPERTIES
    OUTPUT_NAME ${library} SUFFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/staged-nvidia)
  target_link_options(staged_${library} PRIVATE LINKER:-soname,lib${library})
  add_dependencies(cli_tests staged_${library})
endforeach()

# The command as a build without the header has it: these definitions keep the client from being linked.
add_executable(levin_without_pjrt ${PROJECT_SOURCE_DIR}/src/cli/main.cpp ${PROJECT_SOURCE_DIR}/src/pjrt/no_client.cpp)
levin_configure_test(levin_without_pjrt)
target_link_libraries(levin_without_pjrt PRIVATE levin_cli levin_check)
set_target_properties(levin_without_pjrt PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_dependencies(cli_tests levin_without_pjrt)
