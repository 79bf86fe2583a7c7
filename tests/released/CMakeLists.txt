# Each folder holds what users wrote against one release. Nothing in it is ever edited.
foreach(program digits language_model plugins fit_a_line engine_headers bert_headers)
  add_executable(released_${program} 0.1/${program}.cpp)
  levin_configure(released_${program})
  target_compile_options(released_${program} PRIVATE -O0)
  target_link_libraries(released_${program} PRIVATE levin::levin)
  set_target_properties(released_${program} PROPERTIES OUTPUT_NAME ${program} RUNTIME_OUTPUT_DIRECTORY 0.1)
  list(APPEND programs released_${program})
endforeach()

levin_tests(released levin_formats nlohmann_json::nlohmann_json)
add_dependencies(released_tests levin ${programs})
