# Finds Apache Arrow, and defines the target levin_deps::parquet. Debian 12 has no Arrow, so the first choice is the
# libraries in Apache's own Python package, which need no Python. Levin then installs those beside its module.

set(LEVIN_ARROW_DIR "${levin_cache}/arrow/pyarrow-27.0.0/pyarrow"
  CACHE PATH "The folder with libparquet.so.* and include/, as scripts/fetch-arrow leaves it")
set(folder "${LEVIN_ARROW_DIR}")
if(SKBUILD AND NOT EXISTS "${folder}")
  unset(folder)
  find_path(folder include/parquet/arrow/reader.h PATH_SUFFIXES pyarrow NO_CMAKE_SYSTEM_PATH NO_CACHE)
endif()

# A glob, so that a build tree notices libraries that are fetched later.
file(GLOB libraries CONFIGURE_DEPENDS "${folder}/libparquet.so.*" "${folder}/libarrow.so.*")
if(libraries AND NOT CMAKE_CROSSCOMPILING)
  file(GLOB notices "${folder}/../pyarrow-*.dist-info/licenses/*.txt")
  add_library(levin_deps::parquet INTERFACE IMPORTED GLOBAL)
  target_include_directories(levin_deps::parquet INTERFACE "${folder}/include")
  target_link_libraries(levin_deps::parquet INTERFACE ${libraries})
  set_property(GLOBAL PROPERTY LEVIN_ARROW_LIBRARIES ${libraries})
  set_property(GLOBAL PROPERTY LEVIN_ARROW_NOTICES ${notices})
  return()
endif()

find_package(Parquet QUIET)
if(Parquet_FOUND AND Parquet_VERSION VERSION_GREATER_EQUAL 23)
  add_library(levin_deps::parquet INTERFACE IMPORTED GLOBAL)
  target_link_libraries(levin_deps::parquet INTERFACE Parquet::parquet_shared Arrow::arrow_shared)
else()
  message(WARNING "No Apache Arrow 23 or later, so this build cannot read or write Parquet. "
    "For that, run scripts/fetch-arrow and build again.")
endif()
