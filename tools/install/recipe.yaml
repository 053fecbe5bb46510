# The conda package: the executables, including the CPU and GPU trainers, and the C++ library.
# rattler-build build --recipe tools/install/recipe.yaml --channel conda-forge
package:
  name: lehr
  version: 0.1.0

source:
  path: ../..

build:
  script:
    - cmake -S . -B conda-build -G Ninja $CMAKE_ARGS -DCMAKE_PREFIX_PATH=$PREFIX
      -DPLOTLY=$(echo $BUILD_PREFIX/lib/python3.*/site-packages/plotly/package_data/plotly.min.js | cut -d' ' -f1)
      -DLEHR_CONDA_PREFIXES="$PREFIX;$BUILD_PREFIX"
      -DLEHR_GPU_BACKEND=kernels -DLEHR_LIBTORCH=OFF -DLEHR_TESTS=OFF
    - cmake --build conda-build --parallel $CPU_COUNT --target lehr lehr-train lehr-python lehr_shared
    - cmake --install conda-build

# Keep in sync with tools/environment/libraries.txt and nvcc.txt.
requirements:
  build:
    [cmake, ninja, gcc_linux-64 15.3.*, gxx_linux-64 15.3.*, sysroot_linux-64 2.28.*, plotly 7.1.*,
     cuda-nvcc_linux-64 13.0.*, cuda-version 13.0.*]
  host:
    [cli11, eigen, fast_float, fmt, libboost-devel, libcurl, libdeflate, libhwy, libmatio, libsndfile,
     libsqlite, libsvm, libutf8proc, libzip, nlohmann_json, openssl, soxr, sqlitecpp, yaml, zlib]
  run:
    - ${{ pin_compatible("nlohmann_json", upper_bound="x.x.x") }}
  # The CUDA runtime is linked statically.
  ignore_run_exports:
    from_package: [cuda-nvcc_linux-64]

tests:
  - script:
      - lehr --version | grep "^lehr $PKG_VERSION$"
      - 'lehr --version | grep "^CUDA: yes$"'

about:
  summary: Tunes hyperparameters by simulated annealing
  license: Apache-2.0
  license_file: [LICENSE, NOTICE]
