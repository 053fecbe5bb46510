add_library(lehr_integration STATIC)
lehr_add_directories(lehr_integration .)
target_link_libraries(lehr_integration PUBLIC lehr_studies lehr_training)

# The build description that `lehr --version` prints.
set(build "${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}, $<CONFIG>")
find_package(Git QUIET)
if(Git_FOUND AND EXISTS ${PROJECT_SOURCE_DIR}/.git)
  execute_process(COMMAND ${GIT_EXECUTABLE} -C ${PROJECT_SOURCE_DIR} rev-parse --short HEAD
    OUTPUT_VARIABLE commit OUTPUT_STRIP_TRAILING_WHITESPACE)
  string(PREPEND build "commit ${commit}, ")
  file(GLOB reflog ${PROJECT_SOURCE_DIR}/.git/logs/HEAD)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${reflog})
endif()
set_source_files_properties(installation.cpp PROPERTIES COMPILE_DEFINITIONS LEHR_BUILD="${build}")
