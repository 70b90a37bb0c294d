# With TENSOROPT_UNITY, each of these folders is compiled as one file, so its headers are read and its templates
# instantiated once. The private names of its files must then differ; python/tests/test_unity.py sees to that.
set(unity_folders "^(cmd/diff|cmd/inspect|ir/onnx|passes/[a-z]+|[a-z]+)/")
# These spend their time waiting or in the rest of the code, and -O2 would take a fifth of the build.
set(cold_groups backends cmd passes_interface passes_lower passes_opset)

function(group_by_folder target)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(RELATIVE_PATH source BASE_DIRECTORY "${PROJECT_SOURCE_DIR}" OUTPUT_VARIABLE path)
    if(path MATCHES "${unity_folders}")
      string(REPLACE "/" "_" group "${CMAKE_MATCH_1}")
      set_source_files_properties("${source}" PROPERTIES UNITY_GROUP ${group})
    endif()
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${TENSOROPT_UNITY} UNITY_BUILD_MODE GROUP)
  foreach(group IN LISTS cold_groups)
    set_source_files_properties("${PROJECT_BINARY_DIR}/CMakeFiles/${target}.dir/Unity/unity_${group}_cxx.cxx"
                                PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O1>)
  endforeach()
endfunction()

group_by_folder(tensoropt_library)
group_by_folder(tensoropt)
