if(LEVIN_INSTALL)
  levin_tests(install)
  add_dependencies(install_tests levin)
  target_compile_definitions(install_tests PRIVATE
    LEVIN_CMAKE="${CMAKE_COMMAND}" LEVIN_CXX="${CMAKE_CXX_COMPILER}" LEVIN_NM="${CMAKE_NM}")
endif()
