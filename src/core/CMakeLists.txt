levin_layer(core LINKS levin_deps::xxhash ${CMAKE_DL_LIBS})
set_source_files_properties(version.cpp PROPERTIES COMPILE_DEFINITIONS LEVIN_VERSION="${PROJECT_VERSION}")
