# Compiles and links every C++ block of the manual.
file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/docs/*.md)
add_custom_command(OUTPUT snippets.cpp
  COMMAND ${CMAKE_COMMAND} "-DPAGES=${pages}" -DOUTPUT=snippets.cpp -P ${CMAKE_CURRENT_SOURCE_DIR}/extract.cmake
  DEPENDS ${pages} extract.cmake VERBATIM)
add_library(doc_snippets MODULE snippets.cpp)
levin_configure_test(doc_snippets)
target_compile_options(doc_snippets PRIVATE -Wno-unused -Wno-unused-parameter)
target_link_libraries(doc_snippets PRIVATE levin::levin)
target_link_options(doc_snippets PRIVATE LINKER:--no-undefined)
