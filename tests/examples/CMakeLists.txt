if(LEVIN_BUILD_EXAMPLES)
  levin_tests(examples)
  add_dependencies(examples_tests digits language_model plugins
    released_digits released_language_model released_plugins)
endif()
