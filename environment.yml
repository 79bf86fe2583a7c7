# The build's dependencies for systems without apt, or users without root:
#     conda env create -f environment.yml && conda activate levin && make
name: levin
channels:
  - conda-forge
  - nodefaults
dependencies:
  - cxx-compiler
  - c-compiler
  - cmake >=3.22
  - ninja
  - make
  - pip
  - onednn *=omp*
  - libhwy
  - libutf8proc
  - xxhash
  - zstd
  - zlib
  - pugixml
  - libzip
  - yaml-cpp
  - protozero
  - libcurl
  - openssl
  - openmpi
  - fmt
  - nlohmann_json
  - tomlplusplus
  - libboost-headers
  - gtest
  - gmock
