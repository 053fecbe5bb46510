# Resolves LEHR_GPU_BACKEND into `gpu_backend`, and enables CUDA for the fused kernels.
set(gpu_backend ${LEHR_GPU_BACKEND})
if(gpu_backend STREQUAL auto)
  include(CheckLanguage)
  check_language(CUDA)
  if(CMAKE_CUDA_COMPILER)
    set(gpu_backend kernels)
  else()
    set(gpu_backend none)
    message(WARNING "No working nvcc was found, so lehr is built without its GPU trainer")
  endif()
elseif(NOT gpu_backend MATCHES "^(kernels|libtorch|none)$")
  message(FATAL_ERROR
    "LEHR_GPU_BACKEND is '${gpu_backend}', but must be auto, kernels, libtorch or none")
elseif(gpu_backend STREQUAL libtorch AND NOT LEHR_LIBTORCH)
  message(FATAL_ERROR "LEHR_GPU_BACKEND is libtorch, but LEHR_LIBTORCH is off")
endif()

if(gpu_backend STREQUAL kernels)
  # Machine code runs on later GPUs of its major version. The driver compiles the PTX for the rest.
  set(LEHR_CUDA_ARCHITECTURES 75-real 80-real 90 100-real 120-real CACHE STRING
    "The GPUs that the fused kernels are compiled for")
  enable_language(CUDA)
  find_package(CUDAToolkit 12.8 REQUIRED)
endif()
