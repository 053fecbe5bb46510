cmake_minimum_required(VERSION 3.25.2)
option(LEHR_TOOLCHAIN "Fetch the compiler and the libraries from conda-forge" OFF)
if(LEHR_TOOLCHAIN)
  include(tools/install/toolchain.cmake)
endif()
project(lehr VERSION 0.1.0 LANGUAGES C CXX)

option(LEHR_LIBTORCH "Use LibTorch, the reference of the tests and an optional GPU backend" ON)
set(LEHR_GPU_BACKEND auto CACHE STRING
  "Backend of lehr-train-gpu: kernels, libtorch, none, or auto (kernels if nvcc is found)")
option(LEHR_TESTS "Build the tests" ON)
option(LEHR_FUZZ "Build lehr-fuzz, which needs Clang" OFF)
option(LEHR_WERROR "Treat compiler warnings as errors" OFF)
# Most of the compile and lint time of a source file goes to library templates. Unity builds
# instantiate them once per batch, so file-local names must be unique within a target.
option(CMAKE_UNITY_BUILD "Compile the sources of a target in batches" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 24 CACHE STRING "Sources per batch; lower it for faster rebuilds")

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

find_package(Boost 1.88 CONFIG REQUIRED COMPONENTS process)
find_package(CLI11 CONFIG REQUIRED)
find_package(CURL 7.85 REQUIRED)
find_package(Eigen3 CONFIG REQUIRED)
find_package(FastFloat CONFIG REQUIRED)
find_package(fmt CONFIG REQUIRED)
find_package(hwy 1.2 CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(SQLiteCpp CONFIG REQUIRED)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
include(tools/gpu_backend.cmake)
if(LEHR_LIBTORCH)
  find_package(Torch CONFIG REQUIRED)
endif()

# Libraries that have no CMake package in at least one distribution.
foreach(library deflate matio sndfile soxr svm utf8proc yaml zip)
  find_path(${library}_INCLUDE_DIR NAMES ${library}.h lib${library}.h REQUIRED)
  find_library(${library}_LIBRARY ${library} REQUIRED)
  add_library(${library} UNKNOWN IMPORTED)
  set_target_properties(${library} PROPERTIES
    IMPORTED_LOCATION ${${library}_LIBRARY}
    INTERFACE_INCLUDE_DIRECTORIES ${${library}_INCLUDE_DIR})
endforeach()

# Option structs are initialized partially. GCC reports subobject linkage for any source file that
# a unity batch includes.
add_compile_options(
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wshadow;-Wno-missing-field-initializers>"
  $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>
  $<$<AND:$<COMPILE_LANGUAGE:CXX>,$<BOOL:${LEHR_WERROR}>>:-Werror>)
add_compile_definitions(LEHR_VERSION="${PROJECT_VERSION}")
# By default Eigen blocks matrix products by cache size, so rounding would depend on the CPU.
target_compile_definitions(Eigen3::Eigen INTERFACE EIGEN_NO_CPUID)

# Adds every .cpp file of the listed directories, without their subdirectories, to `target`.
function(lehr_add_directories target)
  list(TRANSFORM ARGN APPEND /*.cpp)
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  target_sources(${target} PRIVATE ${sources})
endfunction()

add_subdirectory(base)
add_subdirectory(search_spaces)
add_subdirectory(optimizer)
add_subdirectory(studies)
add_subdirectory(trainers)
add_subdirectory(integration)
add_subdirectory(tools)
if(LEHR_FUZZ)
  add_executable(lehr-fuzz tests/fuzz/fuzz.cpp)
  target_link_libraries(lehr-fuzz PRIVATE lehr_studies lehr_training -fsanitize=fuzzer)
endif()
if(LEHR_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
