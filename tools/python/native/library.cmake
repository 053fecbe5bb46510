# liblehr-python.so, the optimizer that the Python package loads with ctypes. The host process may
# have loaded other versions of libstdc++, fmt and OpenSSL, so it must not depend on any of them. It
# therefore links the C++ runtime statically, and compiles only the two files of base/ that it needs.
add_library(lehr-python MODULE ${PROJECT_SOURCE_DIR}/base/field.cpp ${PROJECT_SOURCE_DIR}/base/text.cpp)
lehr_add_directories(lehr-python ${CMAKE_CURRENT_LIST_DIR})
foreach(target lehr-python lehr_optimizer lehr_search_spaces)
  target_compile_definitions(${target} PRIVATE FMT_HEADER_ONLY)
endforeach()
target_link_libraries(lehr-python PRIVATE lehr_optimizer utf8proc)
target_link_options(lehr-python PRIVATE -static-libstdc++ -static-libgcc
  LINKER:--as-needed LINKER:--version-script=${CMAKE_CURRENT_LIST_DIR}/exports.map)
set_target_properties(lehr-python PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
add_dependencies(lehr lehr-python)
