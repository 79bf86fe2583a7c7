levin_layer(tasks USES models LINKS nlohmann_json::nlohmann_json)
