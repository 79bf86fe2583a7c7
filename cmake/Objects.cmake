# Lets the wheel's build link the objects that `make` has compiled, in place of compiling them again.

set(LEVIN_OBJECTS_FROM "" CACHE PATH "An up-to-date build of this source tree, whose objects this build takes")

# levin_share_objects(<static library> [<shared library that holds its objects>]) lists the library's objects for
# another build, or takes them from LEVIN_OBJECTS_FROM.
function(levin_share_objects target)
  if(NOT LEVIN_OBJECTS_FROM)
    set(objects $<TARGET_OBJECTS:${target}>)
    if(TARGET ${target}_cold)
      list(APPEND objects $<TARGET_OBJECTS:${target}_cold>)
    endif()
    file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/objects/$<CONFIG>/${target}.txt CONTENT "${objects}")
    return()
  endif()
  file(READ ${LEVIN_OBJECTS_FROM}/objects/${CMAKE_BUILD_TYPE}/${target}.txt objects)
  set_target_properties(${target} PROPERTIES SOURCES "${objects}" LINKER_LANGUAGE CXX)
  foreach(holder IN LISTS ARGN)
    target_sources(${holder} PRIVATE ${objects})
  endforeach()
endfunction()
