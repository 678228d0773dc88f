# typeart_add_test(NAME <name> COMMAND <target or program> [<argument>...]
#                  [RANKS <count>] [OPTIONS <option of typeart run>...] [WORKING_DIRECTORY <folder>])
#
# Adds a CTest test that runs the command under the checker, and fails if that finds an error.
# With RANKS, the launcher that find_package(MPI) found starts that many. The report goes to
# typeart-report/<name> in the current binary folder.

get_filename_component(_typeart_command "${CMAKE_CURRENT_LIST_DIR}/../../../bin/typeart" ABSOLUTE)
set_property(GLOBAL PROPERTY TYPEART_COMMAND "${_typeart_command}")

function(typeart_add_test)
  cmake_parse_arguments(PARSE_ARGV 0 test "" "NAME;RANKS;WORKING_DIRECTORY" "COMMAND;OPTIONS")
  if(NOT DEFINED test_NAME OR NOT DEFINED test_COMMAND OR DEFINED test_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "typeart_add_test takes NAME <name> COMMAND <command>, not: ${ARGV}")
  endif()

  list(POP_FRONT test_COMMAND program)
  if(TARGET "${program}")
    set(program "$<TARGET_FILE:${program}>")
  endif()
  if(DEFINED test_RANKS)
    if(NOT MPIEXEC_EXECUTABLE)
      message(FATAL_ERROR "typeart_add_test: RANKS needs the launcher that find_package(MPI) finds")
    endif()
    separate_arguments(before UNIX_COMMAND "${MPIEXEC_PREFLAGS}")
    separate_arguments(after UNIX_COMMAND "${MPIEXEC_POSTFLAGS}")
    set(program "${MPIEXEC_EXECUTABLE}" ${MPIEXEC_NUMPROC_FLAG} ${test_RANKS} ${before} "${program}" ${after})
  else()
    set(test_RANKS 1)
  endif()
  if(NOT DEFINED test_WORKING_DIRECTORY)
    set(test_WORKING_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
  endif()

  get_property(typeart GLOBAL PROPERTY TYPEART_COMMAND)
  add_test(NAME "${test_NAME}" WORKING_DIRECTORY "${test_WORKING_DIRECTORY}"
           COMMAND "${typeart}" run --report-dir "${CMAKE_CURRENT_BINARY_DIR}/typeart-report/${test_NAME}"
                   ${test_OPTIONS} -- ${program} ${test_COMMAND})
  set_tests_properties("${test_NAME}" PROPERTIES PROCESSORS ${test_RANKS})
endfunction()
