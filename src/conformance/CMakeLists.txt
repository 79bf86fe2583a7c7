levin_layer(conformance USES graph)
# Its time goes into the back end under test.
target_compile_options(levin_conformance PRIVATE -O1)
