levin_layer(core LINKS levin_deps::xxhash)
set_source_files_properties(version.cpp PROPERTIES COMPILE_DEFINITIONS LEVIN_VERSION="${PROJECT_VERSION}")
