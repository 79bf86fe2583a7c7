levin_layer(cpu USES graph workers LINKS levin_deps::hwy levin_deps::dnnl OpenMP::OpenMP_CXX)

# Unoptimized vector code is a hundred times slower, so the kernels are optimized in every kind of build.
# Without contraction, results do not depend on where the compiler chooses to fuse a multiply and an add.
# Under the sanitizers, which are debug builds, -O2 takes minutes to compile.
set(options -O$<IF:$<CONFIG:Debug>,1,2> -ffp-contract=off)
target_compile_options(levin_cpu PRIVATE ${options})
levin_precompile(levin_kernel_headers OPTIONS ${options})
target_link_libraries(levin_kernel_headers PRIVATE OpenMP::OpenMP_CXX)
set_target_properties(levin_cpu PROPERTIES PRECOMPILE_HEADERS_REUSE_FROM levin_kernel_headers)
add_dependencies(levin_cpu levin_kernel_headers)
