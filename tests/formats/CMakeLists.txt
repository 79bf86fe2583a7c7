levin_tests(formats levin_formats ZLIB::ZLIB levin_deps::zstd levin_deps::zip)
