# One suite of operation and gradient tests, which every back end passes.
levin_tests(conformance levin_cpu levin_pjrt levin_deps::hwy)
set_source_files_properties(reference.cpp elementwise.cpp PROPERTIES COMPILE_OPTIONS -O1)
