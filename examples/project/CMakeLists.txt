# A project of its own that uses Levin: an installed one, or with -DLEVIN_REPOSITORY=URL one that it fetches.
cmake_minimum_required(VERSION 3.22)
project(fit_a_line LANGUAGES CXX)

if(LEVIN_REPOSITORY)
  include(FetchContent)
  FetchContent_Declare(levin GIT_REPOSITORY ${LEVIN_REPOSITORY} GIT_TAG main)
  FetchContent_MakeAvailable(levin)
else()
  find_package(levin 0.1 REQUIRED)
endif()

add_executable(fit_a_line fit_a_line.cpp)
target_link_libraries(fit_a_line PRIVATE levin::levin)
