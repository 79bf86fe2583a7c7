# Each folder holds what users wrote against one release. Nothing in it is ever edited.
function(released_programs release)
  foreach(program IN LISTS ARGN)
    add_executable(released_${program} ${release}/${program}.cpp)
    levin_configure(released_${program})
    target_compile_options(released_${program} PRIVATE -O0)
    target_link_libraries(released_${program} PRIVATE levin::levin)
    # The file keeps the prefix, or Ninja would take it for the example's target of that name.
    set_target_properties(released_${program} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${release})
    add_dependencies(released_tests released_${program})
  endforeach()
endfunction()

levin_tests(released levin_formats nlohmann_json::nlohmann_json)
add_dependencies(released_tests levin)
released_programs(0.1 digits language_model plugins fit_a_line engine_headers bert_headers)
released_programs(0.2 images)
