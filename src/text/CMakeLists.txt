levin_layer(text USES core formats LINKS levin_deps::utf8proc nlohmann_json::nlohmann_json)
