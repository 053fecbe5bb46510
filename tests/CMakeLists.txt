find_package(GTest CONFIG REQUIRED)
find_package(rapidcheck CONFIG REQUIRED)

# Test code takes longer to compile than to run, so it is compiled at -O1.
add_library(lehr_network_test_case STATIC trainers/network_test_case.cpp)
target_link_libraries(lehr_network_test_case PUBLIC lehr_training GTest::gmock)
target_compile_options(lehr_network_test_case PUBLIC -O1)

file(GLOB_RECURSE unit_tests CONFIGURE_DEPENDS *_test.cpp)
list(FILTER unit_tests EXCLUDE REGEX /cuda_test.cpp$)
add_executable(lehr-tests ${unit_tests} studies/fault_injection_vfs.cpp)
target_link_libraries(lehr-tests PRIVATE
  lehr_api lehr_aten lehr_datasets lehr_gpu lehr_integration lehr_network_test_case lehr_simt
  Eigen3::Eigen GTest::gmock_main rapidcheck)
target_compile_definitions(lehr-tests PRIVATE
  LEHR_FIXTURES_DIRECTORY="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")
add_dependencies(lehr-tests lehr-train)
add_test(NAME cpp COMMAND lehr-tests --gtest_brief=1)
set_tests_properties(cpp PROPERTIES ENVIRONMENT RC_PARAMS=seed=1)

include(gpu.cmake)

# Built separately. This target only gives clang-tidy their compile commands.
add_library(lehr_linted OBJECT EXCLUDE_FROM_ALL fuzz/fuzz.cpp package_consumer/main.cpp)
set_target_properties(lehr_linted PROPERTIES UNITY_BUILD OFF)
target_link_libraries(lehr_linted PRIVATE lehr_api lehr_training)

# Needs the Python packages of tools/environment/common.txt, and PyTorch.
find_package(Python COMPONENTS Interpreter)
if(Python_FOUND)
  # End-to-end tests spend much of their time waiting for processes, so several files run at once.
  set(end_to_end_options --numprocesses=3 --dist=loadfile -m "not soak")
  foreach(suite reference end_to_end)
    add_test(NAME python_${suite}
      COMMAND Python::Interpreter -m pytest -q ${${suite}_options} tests/${suite}
      WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    set_tests_properties(python_${suite} PROPERTIES
      ENVIRONMENT "LEHR_BIN=${CMAKE_RUNTIME_OUTPUT_DIRECTORY};PYTHONPATH=${PROJECT_BINARY_DIR}/python")
  endforeach()
else()
  message(WARNING "Python was not found, so the reference and end-to-end tests will not run")
endif()
