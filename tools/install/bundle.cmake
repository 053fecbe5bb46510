# Copies the shared libraries that the installed `programs` load from `environment` to lib/lehr, and
# removes every reference to `environment`. Sets `bundled_files` for licences.cmake.
set(root $ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/${package_root})
set(bundle ${root}lib/lehr)
list(TRANSFORM programs PREPEND ${root})

function(run_command)
  execute_process(COMMAND ${ARGN} OUTPUT_VARIABLE output COMMAND_ERROR_IS_FATAL ANY)
  set(output "${output}" PARENT_SCOPE)
endfunction()

# conda writes the environment's path into OpenSSL, libcurl, Kerberos and HDF5, which load their
# configuration and plugins from it. After the build, another user could create that path. This
# overwrites it, in the binaries that follow `prefix`, with a path of equal length that cannot exist.
function(erase_prefix prefix)
  string(LENGTH ${prefix} length)
  string(REPEAT / ${length} padding)
  string(SUBSTRING /proc/0${padding} 0 ${length} replacement)
  string(REGEX REPLACE "[][\\.*^$|]" "\\\\\\0" pattern ${prefix})
  run_command(${CMAKE_COMMAND} -E env LC_ALL=C sed -i "s|${pattern}|${replacement}|g" ${ARGN})
endfunction()

run_command(ldd ${built_programs})
string(REGEX MATCHALL "=> [^\n]+ \\(" libraries "${output}")
list(TRANSFORM libraries REPLACE "^=> (.*) \\($" "\\1")
list(REMOVE_DUPLICATES libraries)
file(MAKE_DIRECTORY ${bundle})
file(COPY_FILE ${environment}/ssl/cacert.pem ${bundle}/cacert.pem)
set(bundled_files ssl/cacert.pem)
set(binaries ${programs})
foreach(library IN LISTS libraries)
  cmake_path(IS_PREFIX environment ${library} NORMALIZE is_in_environment)
  cmake_path(GET library FILENAME name)
  if(is_in_environment)
    # Wheels cannot contain symbolic links.
    file(COPY_FILE ${library} ${bundle}/${name})
    file(REAL_PATH ${library} real)
    cmake_path(GET real FILENAME real_name)
    list(APPEND bundled_files lib/${real_name})
    list(APPEND binaries ${bundle}/${name})
    # SQLiteCpp refers to SQLite by its absolute path.
    run_command(${environment}/bin/patchelf --replace-needed ${environment}/lib/libsqlite3.so libsqlite3.so.0 ${bundle}/${name})
  endif()
endforeach()
run_command(${environment}/bin/patchelf --force-rpath --set-rpath $ORIGIN/../lib/lehr ${programs})
file(REAL_PATH ${environment} real_environment)
erase_prefix(${environment} ${binaries})
erase_prefix(${real_environment} ${binaries})
