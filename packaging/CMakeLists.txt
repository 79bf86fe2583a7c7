# What `cmake --install` puts where, and the Debian package of the same files.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(cmake_folder ${CMAKE_INSTALL_LIBDIR}/cmake/levin)
install(TARGETS levin_library EXPORT levin INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/levin TYPE INCLUDE)
# The library's dependencies are all private, so its users need find none of them.
install(EXPORT levin NAMESPACE levin:: FILE levin-targets.cmake DESTINATION ${cmake_folder})
write_basic_package_version_file(levin-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES levin-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/levin-config-version.cmake DESTINATION ${cmake_folder})

if(TARGET levin)
  file(RELATIVE_PATH to_library ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_property(TARGET levin APPEND PROPERTY INSTALL_RPATH $ORIGIN/${to_library})
  install(TARGETS levin)
  set(share ${CMAKE_INSTALL_DATADIR})
  install(FILES completions/levin.bash RENAME levin DESTINATION ${share}/bash-completion/completions)
  install(FILES completions/levin.zsh RENAME _levin DESTINATION ${share}/zsh/vendor-completions)
  install(FILES completions/levin.fish DESTINATION ${share}/fish/vendor_completions.d)
  install(DIRECTORY ${PROJECT_SOURCE_DIR}/configs DESTINATION ${share}/levin)
endif()

set(doc_folder ${CMAKE_INSTALL_DATAROOTDIR}/doc/levin)
levin_install_modules(${CMAKE_INSTALL_LIBDIR}/levin ${doc_folder}/carried)
install(FILES ${PROJECT_SOURCE_DIR}/README.md DESTINATION ${doc_folder})
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE RENAME copyright DESTINATION ${doc_folder})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs DESTINATION ${doc_folder})

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
  set(CPACK_PACKAGE_CONTACT "The Levin project")
  set(CPACK_PACKAGE_DESCRIPTION "A C++20 training library with its headers, and a command that takes BERT from raw
text to a fine-tuned model.")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION science)
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "ca-certificates, openmpi-bin")
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  include(CPack)
endif()
