foreach(program levin_step levin_image_step levin_scaling)
  add_executable(${program} ${program}.cpp)
  levin_configure(${program})
  target_link_libraries(${program} PRIVATE levin::levin)
endforeach()
target_link_libraries(levin_step PRIVATE levin_deps::hwy)

# The one benchmark that reaches below the public headers, since it times a single kernel.
add_executable(levin_products products.cpp)
levin_configure(levin_products)
target_include_directories(levin_products PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(levin_products PRIVATE levin_cpu levin_deps::dnnl fmt::fmt OpenMP::OpenMP_CXX)
