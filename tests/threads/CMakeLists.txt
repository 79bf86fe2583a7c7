levin_tests(threads levin_tasks)
