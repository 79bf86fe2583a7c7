levin_layer(formats USES core
  LINKS nlohmann_json::nlohmann_json ZLIB::ZLIB levin_deps::zstd levin_deps::utf8proc
        levin_deps::zip levin_deps::pugixml levin_deps::yaml-cpp)
target_include_directories(levin_formats SYSTEM PRIVATE ${LEVIN_PROTOZERO_INCLUDE_DIR})

get_target_property(sources levin_formats SOURCES)
list(FILTER sources EXCLUDE REGEX "/module/[a-z_]+\\.cpp$")
set_target_properties(levin_formats PROPERTIES SOURCES "${sources}")

include(${PROJECT_SOURCE_DIR}/cmake/Arrow.cmake)
if(NOT TARGET levin_deps::parquet)
  return()
endif()

# Only this module links Arrow, and only a run that meets Parquet loads it.
file(GLOB sources CONFIGURE_DEPENDS arrow/module/*.cpp)
list(FILTER sources EXCLUDE REGEX "/entry\\.cpp$")
add_library(levin_arrow_parts STATIC ${sources})
levin_configure(levin_arrow_parts)
target_include_directories(levin_arrow_parts PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(levin_arrow_parts PRIVATE levin_formats levin_deps::parquet fmt::fmt)
levin_share_objects(levin_arrow_parts)

add_library(levin_arrow MODULE arrow/module/entry.cpp)
levin_configure(levin_arrow)
target_include_directories(levin_arrow PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(levin_arrow PRIVATE levin_arrow_parts levin_formats levin_deps::parquet)
target_link_options(levin_arrow PRIVATE LINKER:--as-needed LINKER:--exclude-libs,ALL)
set_target_properties(levin_arrow PROPERTIES PREFIX "" OUTPUT_NAME arrow-${PROJECT_VERSION}
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/levin INSTALL_RPATH $ORIGIN)
add_dependencies(levin_library levin_arrow)
