levin_layer(formats USES core LINKS nlohmann_json::nlohmann_json ZLIB::ZLIB levin_deps::zstd levin_deps::utf8proc)
