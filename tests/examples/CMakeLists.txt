if(LEVIN_BUILD_EXAMPLES)
  levin_tests(examples)
  add_dependencies(examples_tests digits fit_a_line gan images language_model plugins released_examples)
endif()
