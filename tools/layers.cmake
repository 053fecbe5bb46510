# Script that fails the build if a source file includes a header that its layer may not use.
cmake_path(GET CMAKE_CURRENT_LIST_DIR PARENT_PATH root)

# Reports each #include under `directory` that matches the regular expression `pattern` and does
# not match `exception`. Both start at the opening quote or angle bracket.
function(reject_includes directory pattern exception)
  set(prefix ${root}/${directory})
  file(GLOB_RECURSE sources RELATIVE ${root} ${prefix}/*.cpp ${prefix}/*.h ${prefix}/*.cu*)
  foreach(source IN LISTS sources)
    file(STRINGS ${root}/${source} violations REGEX "^#include (${pattern})")
    if(exception)
      list(FILTER violations EXCLUDE REGEX "^#include (${exception})")
    endif()
    if(violations)
      message(SEND_ERROR "${source} may not ${violations}; see docs/architecture.md")
    endif()
  endforeach()
endfunction()

# The project headers that each layer may include.
set(base "base/")
set(search_spaces "${base}|search_spaces/")
set(optimizer "${search_spaces}|optimizer/")
set(studies "${optimizer}|studies/|lehr/")
set(trainers "${search_spaces}|studies/protocol/|trainers/")
set(integration "${studies}|${trainers}|integration/")
foreach(layer base search_spaces optimizer studies trainers integration)
  reject_includes(${layer} "\"" "\"(${${layer}})")
endforeach()

reject_includes(studies/scheduler "\"studies/(process|runner)/|<boost/(asio|process)" "")
reject_includes(studies/process "\"studies/(backend/|config/study[.]h|runner/|scheduler/|store/)" "")
reject_includes(tools/python/native "\"" "\"(${optimizer})")
reject_includes(tools/report "\"tools/cli/" "")

file(GLOB without_libtorch RELATIVE ${root} LIST_DIRECTORIES true ${root}/trainers/*)
list(REMOVE_ITEM without_libtorch trainers/libtorch)
foreach(directory base search_spaces optimizer studies integration ${without_libtorch})
  reject_includes(${directory} "<(torch|ATen|c10)/" "")
endforeach()
