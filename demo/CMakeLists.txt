# cmake -B build -DCMAKE_TOOLCHAIN_FILE=$(typeart prefix)/share/typeart/toolchain.cmake
# cmake --build build --target run-demo run-demo_broken
# ctest --test-dir build

cmake_minimum_required(VERSION 3.20)
project(typeart-demo C)

find_package(MPI REQUIRED)
find_package(typeart REQUIRED)
if(NOT CMAKE_C_COMPILER MATCHES "typeart-")
  message(FATAL_ERROR "Configure with -DCMAKE_TOOLCHAIN_FILE=${typeart_PREFIX}/share/typeart/toolchain.cmake")
endif()

add_executable(demo halo.c)
target_link_libraries(demo PRIVATE MPI::MPI_C)

add_executable(demo_broken halo.c)
target_link_libraries(demo_broken PRIVATE MPI::MPI_C)
target_compile_definitions(demo_broken PRIVATE BROKEN)

add_library(tool MODULE tool.c)
target_link_libraries(tool PRIVATE MPI::MPI_C typeart::Runtime)

enable_testing()
typeart_add_test(NAME demo RANKS 2 COMMAND demo)
typeart_add_test(NAME demo_broken RANKS 2 COMMAND demo_broken)
set_tests_properties(demo_broken PROPERTIES PASS_REGULAR_EXPRESSION "error\\[buffer-type\\]")

# Open MPI needs these to run as root or with fewer cores than ranks.
set(anywhere OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1)
foreach(program demo demo_broken)
  set_tests_properties(${program} PROPERTIES ENVIRONMENT "${anywhere}")
  add_custom_target(run-${program} COMMAND ${CMAKE_CTEST_COMMAND} --verbose -R "^${program}$" VERBATIM)
  add_dependencies(run-${program} ${program})
endforeach()
