# levin_doc_snippets(<target> <tree>) compiles and links every C++ block of the manual in a source tree.
function(levin_doc_snippets target tree)
  file(GLOB pages CONFIGURE_DEPENDS ${tree}/README.md ${tree}/docs/*.md)
  set(extract ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/extract.cmake)
  add_custom_command(OUTPUT ${target}.cpp
    COMMAND ${CMAKE_COMMAND} "-DPAGES=${pages}" -DOUTPUT=${target}.cpp -P ${extract}
    DEPENDS ${pages} ${extract} VERBATIM)
  add_library(${target} MODULE ${target}.cpp)
  levin_configure_test(${target})
  target_include_directories(${target} BEFORE PRIVATE ${tree}/tests)  # For that manual's docs/context.hpp.
  target_compile_options(${target} PRIVATE -Wno-unused -Wno-unused-parameter)
  target_link_libraries(${target} PRIVATE levin::levin)
  target_link_options(${target} PRIVATE LINKER:--no-undefined)
endfunction()
