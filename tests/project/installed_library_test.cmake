# Installs the build, makes examples/custom-pass against that alone, and runs it.
set(work "${BUILD}/installed_library_test")
set(example "${SOURCE}/examples/custom-pass")
file(REMOVE_RECURSE "${work}")

function(run)
  execute_process(COMMAND ${ARGN} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

run("${CMAKE_COMMAND}" --install "${BUILD}" --prefix "${work}/prefix")
set(ENV{CMAKE_PREFIX_PATH} "${work}/prefix:${LIBRARIES}:$ENV{CMAKE_PREFIX_PATH}")
run("${CMAKE_COMMAND}" -S "${example}" -B "${work}/build" -G "${GENERATOR}" "-DCMAKE_CXX_COMPILER=${COMPILER}"
    "-DCMAKE_CXX_FLAGS=${FLAGS}")
run("${CMAKE_COMMAND}" --build "${work}/build")
run("${work}/build/custom_pass" "${example}/model.onnxtxt" "${work}/out.onnxtxt")
run("${work}/prefix/bin/tensoropt" verify "${example}/model.onnxtxt" "${work}/out.onnxtxt")

file(READ "${work}/out.onnxtxt" result)
if(NOT result MATCHES "even = Cos ?\\(x\\)" OR NOT result MATCHES "odd = Sin ?\\(minus_x\\)")
  message(FATAL_ERROR "Cos should have lost its Neg, and Sin kept it:\n${result}")
endif()
