# Links LibTorch privately, because its headers are slow to compile.
function(lehr_use_torch target)
  target_link_libraries(${target} PRIVATE ${TORCH_LIBRARIES})
  # BEFORE, because the prefix of the other libraries may contain a different LibTorch.
  target_include_directories(${target} SYSTEM BEFORE PRIVATE ${TORCH_INCLUDE_DIRS})
endfunction()

add_library(lehr_aten STATIC aten_network.cpp)
target_link_libraries(lehr_aten PUBLIC lehr_training Threads::Threads)
lehr_use_torch(lehr_aten)

if(gpu_backend STREQUAL libtorch AND NOT TARGET torch_cuda)
  message(FATAL_ERROR "LEHR_GPU_BACKEND is libtorch, but ${Torch_DIR} has no CUDA support")
elseif(gpu_backend STREQUAL none)
  return()
endif()

add_library(lehr_libtorch OBJECT backend.cpp)
target_link_libraries(lehr_libtorch PUBLIC lehr_aten)
lehr_use_torch(lehr_libtorch)
add_library(lehr::libtorch ALIAS lehr_libtorch)
if(NOT TARGET torch_cuda)
  # A CPU-only LibTorch cannot link this backend, but it is still compiled and linted.
  target_include_directories(lehr_libtorch SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  target_compile_definitions(lehr_libtorch PRIVATE C10_CUDA_NO_CMAKE_CONFIGURE_FILE)
endif()
