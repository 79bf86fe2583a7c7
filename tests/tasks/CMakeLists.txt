levin_tests(tasks levin_tasks)
