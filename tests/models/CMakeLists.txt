levin_tests(models levin_tasks)
add_dependencies(models_tests levin)
