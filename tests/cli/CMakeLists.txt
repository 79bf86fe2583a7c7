levin_tests(cli levin_cli levin_check nlohmann_json::nlohmann_json)
add_dependencies(cli_tests levin)
