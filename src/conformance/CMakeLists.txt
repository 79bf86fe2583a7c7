levin_layer(conformance USES graph)
# Its time goes into the back end under test. A precompiled header serves only its own level of optimization.
target_compile_options(levin_conformance PRIVATE -O1)
set_target_properties(levin_conformance PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)
