levin_layer(workers USES core LINKS ${CMAKE_DL_LIBS})

get_target_property(sources levin_workers SOURCES)
list(FILTER sources EXCLUDE REGEX "/module/[a-z_]+\\.cpp$")
set_target_properties(levin_workers PROPERTIES SOURCES "${sources}")

find_package(MPI QUIET COMPONENTS C)
if(NOT MPI_C_FOUND)
  message(WARNING "No MPI (packages libopenmpi-dev and openmpi-bin), so this build cannot use several workers.")
  return()
endif()

# Only this module links MPI, and only a job of several workers loads it.
add_library(levin_mpi MODULE module/mpi.cpp)
levin_configure(levin_mpi)
target_include_directories(levin_mpi PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(levin_mpi PRIVATE -ftree-vectorize)
target_link_libraries(levin_mpi PRIVATE MPI::MPI_C)
target_compile_definitions(levin_mpi PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
set_target_properties(levin_mpi PROPERTIES
  PREFIX "" OUTPUT_NAME mpi-${PROJECT_VERSION} LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/levin)
add_dependencies(levin_workers levin_mpi)
set_property(SOURCE find_mpi.cpp APPEND PROPERTY COMPILE_DEFINITIONS LEVIN_MPIRUN_OF_BUILD="${MPIEXEC_EXECUTABLE}")
