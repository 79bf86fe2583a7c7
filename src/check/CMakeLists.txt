levin_layer(check USES tasks conformance LINKS nlohmann_json::nlohmann_json)
