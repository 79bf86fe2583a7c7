levin_layer(pjrt USES graph formats workers LINKS ${CMAKE_DL_LIBS})

set(LEVIN_PJRT_DIR "${levin_cache}/pjrt/xla-cpu-pjrt-0.0.1/xla_plugins/xla_cpu_pjrt"
  CACHE PATH "The folder with include/pjrt_c_api.h and xla_cpu_pjrt.so, as scripts/fetch-pjrt leaves it")

if(SKBUILD AND NOT EXISTS "${LEVIN_PJRT_DIR}")
  find_path(required_by_pip include/pjrt_c_api.h PATH_SUFFIXES xla_plugins/xla_cpu_pjrt NO_CACHE)
  set(LEVIN_PJRT_DIR "${required_by_pip}")
endif()

# A glob, so that a build tree notices a header that is fetched later.
file(GLOB header CONFIGURE_DEPENDS "${LEVIN_PJRT_DIR}/include/pjrt_c_api.h")
get_target_property(sources levin_pjrt SOURCES)
if(header)
  list(FILTER sources EXCLUDE REGEX "/no_client\\.cpp$")
  add_library(levin_deps::pjrt INTERFACE IMPORTED GLOBAL)
  target_include_directories(levin_deps::pjrt INTERFACE "${LEVIN_PJRT_DIR}/include")
  target_include_directories(levin_pjrt SYSTEM PRIVATE "${LEVIN_PJRT_DIR}/include")
  # A wheel runs elsewhere, and must not load code from a folder that only its build had.
  if(NOT SKBUILD)
    set(cpu_plugin "${LEVIN_PJRT_DIR}/xla_cpu_pjrt.so")
  endif()
  set_property(SOURCE client/plugin.cpp APPEND PROPERTY COMPILE_DEFINITIONS "LEVIN_CPU_PLUGIN=\"${cpu_plugin}\"")
else()
  list(FILTER sources EXCLUDE REGEX "/client/[a-z_]+\\.cpp$")
  message(WARNING "No PJRT header in ${LEVIN_PJRT_DIR}, so this build runs on the CPU alone. "
    "For TPUs and GPUs, run scripts/fetch-pjrt and build again.")
endif()
set_target_properties(levin_pjrt PROPERTIES SOURCES "${sources}")
