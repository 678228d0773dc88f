# find_package(typeart) gives the target typeart::Runtime, for tools that use the C interface, and typeart_add_test.

get_filename_component(typeart_PREFIX "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

if(NOT TARGET typeart::Runtime)
  add_library(typeart::Runtime SHARED IMPORTED)
  set_target_properties(typeart::Runtime PROPERTIES
    IMPORTED_LOCATION "${typeart_PREFIX}/lib/libtypeartRuntime.so"
    IMPORTED_SONAME libtypeartRuntime.so
    INTERFACE_INCLUDE_DIRECTORIES "${typeart_PREFIX}/include/typeart;${typeart_PREFIX}/include")
endif()

include("${CMAKE_CURRENT_LIST_DIR}/typeartAddTest.cmake")
