# The LibTorch back end for the GPU kit, against the PyTorch wheel that build.py unpacks.
if(NOT TARGET lehr_cuda)
  return()
endif()
set(wheel ${PROJECT_BINARY_DIR}/torch-wheel/torch)
add_executable(lehr-train-libtorch EXCLUDE_FROM_ALL
  ${PROJECT_SOURCE_DIR}/trainers/libtorch/aten_network.cpp
  ${PROJECT_SOURCE_DIR}/trainers/libtorch/backend.cpp)
set_target_properties(lehr-train-libtorch PROPERTIES EXPORT_COMPILE_COMMANDS OFF UNITY_BUILD OFF)
target_include_directories(lehr-train-libtorch SYSTEM BEFORE PRIVATE ${wheel}/include)
target_link_libraries(lehr-train-libtorch PRIVATE lehr_gpu_worker CUDA::cudart_static)
# The wheel's CUDA libraries are only on the machine that runs the kit.
target_link_options(lehr-train-libtorch PRIVATE LINKER:--allow-shlib-undefined,--no-as-needed
  ${wheel}/lib/libtorch_cuda.so ${wheel}/lib/libtorch_cpu.so ${wheel}/lib/libc10_cuda.so
  ${wheel}/lib/libc10.so)
