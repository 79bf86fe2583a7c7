# The compiled part of the wheel. scikit-build-core adds the folder levin/ as it is.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_core STABLE_ABI NB_SUPPRESS_WARNINGS module.cpp)
levin_configure(_core)
target_link_libraries(_core PRIVATE levin_cli levin::levin fmt::fmt)
# With RPATH in place of RUNPATH, all libraries are sought where Python seeks its own.
# Under conda, the system's libcrypto would meet conda's libssl.
target_link_options(_core PRIVATE LINKER:--disable-new-dtags)

# A wheel has no links, so the library's file takes the name by which it is loaded.
get_target_property(loaded_version levin_library SOVERSION)
set_target_properties(levin_library PROPERTIES VERSION ${loaded_version})
set_target_properties(_core PROPERTIES INSTALL_RPATH $ORIGIN/lib)
set_target_properties(levin PROPERTIES INSTALL_RPATH $ORIGIN/../lib)
install(TARGETS _core DESTINATION levin)
install(TARGETS levin DESTINATION levin/bin)
install(TARGETS levin_library LIBRARY DESTINATION levin/lib NAMELINK_SKIP)
levin_install_modules(levin/lib/levin ${SKBUILD_METADATA_DIR}/licenses/carried)
