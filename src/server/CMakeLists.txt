# Part of the command, not of the library. Whoever links it brings Levin itself.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(kind html css js)
  file(READ page/page.${kind} page_${kind})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/page.${kind})
endforeach()
configure_file(page/page.cpp.in page.cpp @ONLY)

add_library(levin_server STATIC ${sources} ${CMAKE_CURRENT_BINARY_DIR}/page.cpp)
levin_configure(levin_server)
target_precompile_headers(levin_server REUSE_FROM levin_headers)
target_include_directories(levin_server PUBLIC ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_include_directories(levin_server SYSTEM PRIVATE ${LEVIN_BEAST_INCLUDE_DIR})
# Else a call that takes an error_code also returns it.
target_compile_definitions(levin_server PRIVATE BOOST_ASIO_NO_DEPRECATED)
target_link_libraries(levin_server PRIVATE nlohmann_json::nlohmann_json fmt::fmt OpenSSL::Crypto Threads::Threads ZLIB::ZLIB)
