# One suite of operation and gradient tests, which every back end passes.
levin_tests(conformance levin_conformance levin_cpu levin_pjrt levin_deps::hwy)
