levin_layer(text USES core formats LINKS levin_deps::utf8proc OpenSSL::Crypto nlohmann_json::nlohmann_json)
