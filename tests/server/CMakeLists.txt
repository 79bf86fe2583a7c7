levin_tests(server levin_server levin_tasks)
