# Installs the build, makes examples/custom-pass and its first release against that alone, and runs them.
set(work "${BUILD}/installed_library_test")
file(REMOVE_RECURSE "${work}")

function(run)
  execute_process(COMMAND ${ARGN} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

run("${CMAKE_COMMAND}" --install "${BUILD}" --prefix "${work}/prefix")
set(ENV{CMAKE_PREFIX_PATH} "${work}/prefix:${LIBRARIES}:$ENV{CMAKE_PREFIX_PATH}")

foreach(folder examples/custom-pass tests/project/released/custom-pass)
  set(example "${SOURCE}/${folder}")
  run("${CMAKE_COMMAND}" -S "${example}" -B "${work}/${folder}" -G "${GENERATOR}" "-DCMAKE_CXX_COMPILER=${COMPILER}"
      "-DCMAKE_CXX_FLAGS=${FLAGS}")
  run("${CMAKE_COMMAND}" --build "${work}/${folder}")
  run("${work}/${folder}/custom_pass" "${example}/model.onnxtxt" "${work}/out.onnxtxt")
  run("${work}/prefix/bin/tensoropt" verify "${example}/model.onnxtxt" "${work}/out.onnxtxt")
  file(READ "${work}/out.onnxtxt" result)
  if(NOT result MATCHES "even = Cos ?\\(x\\)" OR NOT result MATCHES "odd = Sin ?\\(minus_x\\)")
    message(FATAL_ERROR "Cos should have lost its Neg, and Sin kept it:\n${result}")
  endif()
endforeach()

# Every header that was ever released is still there, and needs none that is not installed.
file(STRINGS "${SOURCE}/tests/project/released/headers.txt" released)
file(STRINGS "${SOURCE}/cmake/installed_headers.txt" installed REGEX "^[^#].*\\.h$")
list(APPEND released ${installed})
list(TRANSFORM released REPLACE ".+" "#include \"\\0\"\n")
file(WRITE "${work}/headers.cpp" ${released})
run("${COMPILER}" -std=c++20 -fsyntax-only "-I${work}/prefix/include/tensoropt" "${work}/headers.cpp")
