levin_layer(hub USES formats LINKS CURL::libcurl OpenSSL::Crypto nlohmann_json::nlohmann_json)
