# Each folder holds what users wrote against one release. Its file `commit` names the release in git, from
# where its examples and its manual come.
levin_tests(released levin_formats nlohmann_json::nlohmann_json)
add_dependencies(released_tests levin)
add_custom_target(released_examples)

function(build_release release)
  file(STRINGS ${release}/commit commit)
  set(archive ${CMAKE_CURRENT_BINARY_DIR}/${release}.tar)
  execute_process(COMMAND git archive --output ${archive} ${commit} README.md docs examples tests/docs
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} RESULT_VARIABLE status ERROR_QUIET)
  if(NOT status EQUAL 0)
    message(STATUS "This checkout lacks release ${release} in its history, so its examples and manual are not tested")
    return()
  endif()
  set(tree ${CMAKE_CURRENT_BINARY_DIR}/${release})
  file(ARCHIVE_EXTRACT INPUT ${archive} DESTINATION ${tree})

  levin_doc_snippets(released_${release}_doc_snippets ${tree})
  file(GLOB_RECURSE sources ${tree}/examples/*.cpp)
  foreach(source IN LISTS sources)
    cmake_path(GET source STEM example)
    set(target released_${release}_${example})
    add_executable(${target} ${source})
    levin_configure(${target})
    target_compile_options(${target} PRIVATE -O0)
    target_link_libraries(${target} PRIVATE levin::levin)
    # The file keeps a prefix, or Ninja would take it for the example's target of that name.
    set_target_properties(${target} PROPERTIES OUTPUT_NAME released_${example} RUNTIME_OUTPUT_DIRECTORY ${tree})
    add_dependencies(released_examples ${target})
  endforeach()
endfunction()

build_release(0.2)
