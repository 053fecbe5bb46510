# Installation rules for `cmake --install` and the wheel.
include(CMakePackageConfigHelpers)

if(SKBUILD)
  set(package_root lehr/)
endif()
set(programs lehr lehr-train)
if(TARGET lehr-train-gpu)
  list(APPEND programs lehr-train-gpu)
endif()
# Prevents CMake from padding the RPATH with an empty entry, which denotes the working directory.
set_target_properties(${programs} lehr-python lehr_shared PROPERTIES
  BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "${CMAKE_BUILD_RPATH}" INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS ${programs} lehr-python DESTINATION ${package_root}bin)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE ${PROJECT_SOURCE_DIR}/NOTICE
  ${PROJECT_SOURCE_DIR}/docs/study.schema.json DESTINATION ${package_root}share/lehr)

set(bundled bin/lehr bin/lehr-train bin/$<TARGET_FILE_NAME:lehr-python>)
# LibTorch is too large to bundle, so that backend loads its libraries from the build environment.
if(gpu_backend STREQUAL kernels)
  list(APPEND bundled bin/lehr-train-gpu)
endif()
if(NOT SKBUILD)
  install(TARGETS lehr_shared EXPORT lehr LIBRARY DESTINATION lib)
  list(APPEND bundled lib/$<TARGET_FILE_NAME:lehr_shared>)
endif()
install(CODE "set(package_root \"${package_root}\")")
if(LEHR_ENVIRONMENT)
  install(CODE "
    set(programs \"${bundled}\")
    set(built_programs \"$<TARGET_FILE:lehr>;$<TARGET_FILE:lehr-train>\")
    set(environment \"${LEHR_ENVIRONMENT}\")")
  install(SCRIPT ${CMAKE_CURRENT_LIST_DIR}/bundle.cmake)
endif()
# The conda recipe bundles no shared library, and passes its environments in LEHR_CONDA_PREFIXES.
set(environments ${LEHR_ENVIRONMENT} ${LEHR_CONDA_PREFIXES})
if(environments)
  set(compiled_packages cli11 eigen fast_float libboost-headers libhwy nlohmann_json plotly sqlitecpp)
  if(gpu_backend STREQUAL kernels)
    list(APPEND compiled_packages cuda-cudart-static_linux-64)
  endif()
  install(CODE "
    set(environments \"${environments}\")
    set(compiled_packages \"${compiled_packages}\")")
  install(SCRIPT ${CMAKE_CURRENT_LIST_DIR}/licences.cmake)
endif()
if(SKBUILD)
  return()
endif()

# `lehr import` runs this copy of the Python package.
install(DIRECTORY ${PROJECT_SOURCE_DIR}/tools/python/lehr DESTINATION share/lehr/python PATTERN __pycache__ EXCLUDE)
install(CODE "file(CREATE_LINK ../../../../bin \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/share/lehr/python/lehr/bin\" SYMBOLIC)")

install(DIRECTORY ${PROJECT_SOURCE_DIR}/studies/api/lehr DESTINATION include)
install(EXPORT lehr NAMESPACE lehr:: FILE lehr-targets.cmake DESTINATION lib/cmake/lehr)
configure_file(${CMAKE_CURRENT_LIST_DIR}/lehr-config.cmake.in lehr-config.cmake @ONLY)
write_basic_package_version_file(lehr-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/lehr-config.cmake
  ${CMAKE_CURRENT_BINARY_DIR}/lehr-config-version.cmake DESTINATION lib/cmake/lehr)

# With build/python on PYTHONPATH, the Python package runs from the source tree.
file(GLOB modules CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tools/python/lehr/*.*)
file(REMOVE_RECURSE ${PROJECT_BINARY_DIR}/python)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/python/lehr)
foreach(source IN LISTS modules CMAKE_RUNTIME_OUTPUT_DIRECTORY)
  cmake_path(GET source FILENAME name)
  file(CREATE_LINK ${source} ${PROJECT_BINARY_DIR}/python/lehr/${name} SYMBOLIC)
endforeach()
