levin_layer(models USES train text hub LINKS nlohmann_json::nlohmann_json)
