# Installs the compiler and the libraries from conda-forge, so that a pip build needs no toolchain.
set(LEHR_ENVIRONMENT ${CMAKE_BINARY_DIR}/env)
execute_process(COMMAND ${CMAKE_CURRENT_LIST_DIR}/../environment/make ${LEHR_ENVIRONMENT} wheel
  COMMAND_ERROR_IS_FATAL ANY)
foreach(variable CFLAGS CXXFLAGS CPPFLAGS LDFLAGS)
  unset(ENV{${variable}})
endforeach()
set(CMAKE_C_COMPILER ${LEHR_ENVIRONMENT}/bin/x86_64-conda-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER ${LEHR_ENVIRONMENT}/bin/x86_64-conda-linux-gnu-g++)
set(CMAKE_CUDA_COMPILER ${LEHR_ENVIRONMENT}/bin/nvcc)
set(CMAKE_CUDA_HOST_COMPILER ${CMAKE_CXX_COMPILER})
set(CMAKE_BUILD_RPATH ${LEHR_ENVIRONMENT}/lib)
list(PREPEND CMAKE_PREFIX_PATH ${LEHR_ENVIRONMENT})
