list(TRANSFORM CMAKE_PREFIX_PATH APPEND /lib/python3*/site-packages/plotly/package_data OUTPUT_VARIABLE patterns)
file(GLOB plotly_directories ${patterns})
find_file(PLOTLY plotly.min.js HINTS ${plotly_directories} REQUIRED DOC "Plotly's script, for the report")
file(GLOB page CONFIGURE_DEPENDS report/page/*)
set(template ${CMAKE_CURRENT_BINARY_DIR}/template.html)
add_custom_command(OUTPUT ${template} DEPENDS ${page} ${PLOTLY} report/template.cmake
  COMMAND ${CMAKE_COMMAND} -DPLOTLY=${PLOTLY} -DTEMPLATE=${template} -P ${CMAKE_CURRENT_SOURCE_DIR}/report/template.cmake)
set_source_files_properties(report/page.cpp PROPERTIES
  OBJECT_DEPENDS ${template} COMPILE_DEFINITIONS LEHR_TEMPLATE="${template}")

add_executable(lehr)
lehr_add_directories(lehr cli report)
target_link_libraries(lehr PRIVATE lehr_api lehr_datasets lehr_integration CLI11::CLI11)

include(python/native/library.cmake)

add_custom_target(layers COMMAND ${CMAKE_COMMAND} -P ${CMAKE_CURRENT_SOURCE_DIR}/layers.cmake)
add_dependencies(lehr layers)

add_executable(lehr-simulate demo/simulate.cpp)
target_link_libraries(lehr-simulate PRIVATE lehr_base matio)

add_executable(lehr-time bench/peak_flops.cpp bench/trainer_timer.cpp)
set_target_properties(lehr-time PROPERTIES UNITY_BUILD OFF)
target_link_libraries(lehr-time PRIVATE lehr_training)

add_library(lehr_time_gpu OBJECT bench/gpu/time_gpu.cpp)
target_link_libraries(lehr_time_gpu PUBLIC lehr_gpu)
if(TARGET lehr_cuda)
  add_executable(lehr-time-gpu)
  target_link_libraries(lehr-time-gpu PRIVATE lehr_time_gpu lehr_cuda)
endif()

include(gpu_kit/libtorch_baseline.cmake)
include(install/install.cmake)
