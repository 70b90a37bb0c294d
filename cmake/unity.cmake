# With TENSOROPT_UNITY, the folders of a group are compiled as one file, so headers are read and templates instantiated
# once. The private names in a group must then differ; python/tests/test_unity.py sees to that.
set(group_ir "^(support|ir)/")
set(group_cold "^(backends|passes/(interface|lower|opset|released))/")
set(group_passes "^passes/")
set(group_cmd "^cmd/")

function(compile_in_groups target)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(RELATIVE_PATH source BASE_DIRECTORY "${PROJECT_SOURCE_DIR}" OUTPUT_VARIABLE path)
    foreach(group IN LISTS ARGN)
      if(path MATCHES "${group_${group}}")
        set_source_files_properties("${source}" PROPERTIES UNITY_GROUP ${group})
        break()
      endif()
    endforeach()
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  # GCC would spend a tenth of its time collecting garbage. Where it inlines across files, it also warns of what cannot be.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:--param=ggc-min-heapsize=1000000
                                           -Wno-maybe-uninitialized>)
  # A run spends its time in the other two groups.
  set(folder "${PROJECT_BINARY_DIR}/CMakeFiles/${target}.dir/Unity")
  set_source_files_properties("${folder}/unity_cold_cxx.cxx" "${folder}/unity_cmd_cxx.cxx"
                              PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O1>)
endfunction()

if(TENSOROPT_UNITY)
  compile_in_groups(tensoropt_library ir cold passes)
  compile_in_groups(tensoropt cmd)
endif()
