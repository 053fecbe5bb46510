# Executables that run the CUDA kernels, on the host emulator or on a GPU.
find_package(Boost CONFIG REQUIRED COMPONENTS context)

add_library(lehr_simt STATIC emulator/simt.cpp)
target_include_directories(lehr_simt PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(lehr_simt PRIVATE Boost::context)
add_library(lehr_emulated_runtime OBJECT emulator/runtime.cpp)
target_link_libraries(lehr_emulated_runtime PUBLIC lehr_cuda_host)

# Further arguments are compiler and linker options for the device code.
function(lehr_add_emulator name)
  add_library(${name} OBJECT emulator/kernels.cpp)
  target_link_libraries(${name} PUBLIC lehr_cuda_host lehr_simt)
  target_sources(${name} INTERFACE $<TARGET_OBJECTS:lehr_emulated_runtime>)
  target_compile_options(${name} PRIVATE -Wno-unknown-pragmas ${ARGN})
  target_link_options(${name} INTERFACE ${ARGN})
endfunction()
lehr_add_emulator(lehr_emulator)
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=thread")
  # ThreadSanitizer cannot follow the switches between fibers.
  target_compile_options(lehr_simt PRIVATE -fno-sanitize=thread)
  target_compile_options(lehr_emulator PRIVATE -fno-sanitize=thread)
  add_library(lehr_sanitized_emulator ALIAS lehr_emulator)
else()
  lehr_add_emulator(lehr_sanitized_emulator
    -O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all)
  set_target_properties(lehr_sanitized_emulator PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endif()

add_library(lehr_aten_reference OBJECT trainers/aten_reference.cpp)
target_link_libraries(lehr_aten_reference PUBLIC lehr_aten)
add_library(lehr_cpu_reference OBJECT trainers/cpu_reference.cpp)
target_link_libraries(lehr_cpu_reference PUBLIC lehr_training)
add_library(lehr_cuda_tests OBJECT trainers/cuda_test.cpp)
target_link_libraries(lehr_cuda_tests PUBLIC lehr_network_test_case GTest::gmock_main)
add_library(lehr_probe OBJECT reference/probe.cpp)
target_link_libraries(lehr_probe PUBLIC lehr_training)

function(lehr_add_program name)
  add_executable(${name})
  target_link_libraries(${name} PRIVATE ${ARGN})
endfunction()
lehr_add_program(lehr-probe lehr_probe lehr_emulator lehr_aten_reference)
lehr_add_program(lehr-cuda-tests lehr_cuda_tests lehr_sanitized_emulator lehr_aten_reference)
lehr_add_program(lehr-train-emulated lehr_gpu_worker lehr_emulator)
add_test(NAME cuda_emulated COMMAND lehr-cuda-tests --gtest_brief=1)

# These do not link LibTorch, which is too large for the GPU kit.
lehr_add_program(lehr-probe-emulated lehr_probe lehr_emulator lehr_cpu_reference)
lehr_add_program(lehr-cuda-tests-emulated lehr_cuda_tests lehr_emulator lehr_cpu_reference)
lehr_add_program(lehr-time-emulated lehr_time_gpu lehr_emulator)
if(TARGET lehr_cuda)
  lehr_add_program(lehr-probe-gpu lehr_probe lehr_cuda lehr_cpu_reference)
  lehr_add_program(lehr-cuda-tests-gpu lehr_cuda_tests lehr_cuda lehr_cpu_reference)
  add_test(NAME cuda_gpu COMMAND lehr-cuda-tests-gpu --gtest_brief=1)
endif()

add_library(lehr_old_driver SHARED emulator/old_driver.cpp)
set_target_properties(lehr_old_driver PROPERTIES
  OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/old-driver)
