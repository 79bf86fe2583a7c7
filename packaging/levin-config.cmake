include("${CMAKE_CURRENT_LIST_DIR}/levin-targets.cmake")
