# The host side, without an implementation of runtime.h. The tests link it with their emulator.
add_library(lehr_cuda_host STATIC
  backend.cpp device_examples.cpp linear_tasks.cpp network.cpp network_layout.cpp scheduler.cpp
  step_builder.cpp weight_transfer.cpp)
target_link_libraries(lehr_cuda_host PUBLIC lehr_gpu)

if(NOT gpu_backend STREQUAL kernels)
  return()
endif()

add_library(lehr_cuda_kernels STATIC kernels.cu)
target_link_libraries(lehr_cuda_kernels PRIVATE lehr_base)
set_target_properties(lehr_cuda_kernels PROPERTIES
  CUDA_STANDARD 20 CUDA_ARCHITECTURES "${LEHR_CUDA_ARCHITECTURES}")
# --resource-usage reports registers and spills in the build's output.
target_compile_options(lehr_cuda_kernels PRIVATE
  --use_fast_math --expt-relaxed-constexpr --resource-usage --threads=2)

add_library(lehr_cuda OBJECT program.cpp runtime.cpp)
target_link_libraries(lehr_cuda
  PUBLIC lehr_cuda_host CUDA::cudart_static ${CMAKE_DL_LIBS} PRIVATE lehr_cuda_kernels)
add_library(lehr::kernels ALIAS lehr_cuda)
