levin_layer(cpu USES graph workers LINKS levin_deps::hwy levin_deps::dnnl OpenMP::OpenMP_CXX)

# Unoptimized vector code is a hundred times slower, so the kernels are optimized in every kind of build.
# Without contraction, results do not depend on where the compiler chooses to fuse a multiply and an add.
target_compile_options(levin_cpu PRIVATE -O2 -ffp-contract=off)
