# Trainer settings, file readers and datasets.
add_library(lehr_signals STATIC)
lehr_add_directories(lehr_signals readers signals spec)
target_link_libraries(lehr_signals PUBLIC lehr_search_spaces PRIVATE lehr_kernels deflate Eigen3::Eigen FastFloat::fast_float matio sndfile soxr zip ZLIB::ZLIB)
target_compile_definitions(lehr_signals PRIVATE ZLIB_CONST)

add_library(lehr_kernels STATIC)
lehr_add_directories(lehr_kernels kernels)
# Highway includes each source file once per instruction set.
set_target_properties(lehr_kernels PROPERTIES UNITY_BUILD OFF)
target_include_directories(lehr_kernels PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(lehr_kernels PUBLIC hwy::hwy)
# Compiles for AVX-512, AVX2 and the baseline. The other targets add no instruction that the kernels use.
target_compile_definitions(lehr_kernels PUBLIC
  "HWY_DISABLED_TARGETS=((HWY_AVX3-1)|HWY_SSE4|HWY_SSSE3)")

add_library(lehr_training STATIC
  checkpoint.cpp model_file.cpp trainer.cpp training_run.cpp worker_loop.cpp)
lehr_add_directories(lehr_training features fused inference models onnx scoring setup)
target_link_libraries(lehr_training PUBLIC lehr_kernels lehr_signals lehr_protocol PRIVATE Eigen3::Eigen svm Threads::Threads)
# These flags let loops over spectra vectorize, and change no finite result.
target_compile_options(lehr_training PRIVATE -fno-math-errno $<$<CXX_COMPILER_ID:GNU>:-fcx-limited-range>)

# A separate target, so that lehr-train does not link libcurl.
add_library(lehr_datasets STATIC)
lehr_add_directories(lehr_datasets datasets)
target_link_libraries(lehr_datasets PUBLIC lehr_signals PRIVATE CURL::libcurl)

add_executable(lehr-train worker.cpp)
target_link_libraries(lehr-train PRIVATE lehr_training)

# Code common to the GPU backends. An executable links one backend, which defines open_gpu().
add_library(lehr_gpu STATIC
  gpu/oom_retry_queue.cpp gpu/self_check.cpp gpu/synthetic_problem.cpp gpu/throughput.cpp)
target_link_libraries(lehr_gpu PUBLIC lehr_training Threads::Threads)
add_library(lehr_gpu_worker OBJECT gpu/device_choice.cpp gpu/trial_executor.cpp gpu/worker.cpp)
target_link_libraries(lehr_gpu_worker PUBLIC lehr_gpu)

add_subdirectory(cuda)
if(LEHR_LIBTORCH)
  add_subdirectory(libtorch)
endif()

if(NOT gpu_backend STREQUAL none)
  add_executable(lehr-train-gpu)
  target_link_libraries(lehr-train-gpu PRIVATE lehr_gpu_worker lehr::${gpu_backend})
  add_dependencies(lehr-train lehr-train-gpu)
endif()
