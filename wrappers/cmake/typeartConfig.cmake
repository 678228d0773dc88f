# find_package(typeart) gives the target typeart::Runtime, for tools that use the C interface, and typeart_add_test.

get_filename_component(typeart_PREFIX "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

if(typeart_FIND_VERSION_MAJOR GREATER_EQUAL 2)
  set(_typeart_headers "${typeart_PREFIX}/include/typeart-2/typeart;${typeart_PREFIX}/include/typeart-2")
else()
  set(_typeart_headers "${typeart_PREFIX}/include/typeart;${typeart_PREFIX}/include")
endif()

if(TARGET typeart::Runtime)
  get_target_property(_typeart_earlier typeart::Runtime INTERFACE_INCLUDE_DIRECTORIES)
  if(typeart_FIND_VERSION AND NOT _typeart_earlier STREQUAL _typeart_headers)
    message(FATAL_ERROR "typeart::Runtime already stands for another version's interface in this folder")
  endif()
else()
  add_library(typeart::Runtime SHARED IMPORTED)
  set_target_properties(typeart::Runtime PROPERTIES
    IMPORTED_LOCATION "${typeart_PREFIX}/lib/libtypeartRuntime.so"
    IMPORTED_SONAME libtypeartRuntime.so
    INTERFACE_INCLUDE_DIRECTORIES "${_typeart_headers}")
endif()

include("${CMAKE_CURRENT_LIST_DIR}/typeartAddTest.cmake")
