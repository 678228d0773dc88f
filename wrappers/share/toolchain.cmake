# Builds a CMake project with typeart-rs:
#
#   cmake -DCMAKE_TOOLCHAIN_FILE=<prefix>/share/typeart/toolchain.cmake ...
#
# The compilers are the wrappers without MPI, so find_package(MPI) decides which targets get MPI, as it always does.

get_filename_component(_typeart_prefix "${CMAKE_CURRENT_LIST_DIR}/../.." ABSOLUTE)

option(TYPEART_CALL_FILTER "Track only the variables that may reach MPI" ON)
if(TYPEART_CALL_FILTER)
  set(_typeart_filter --typeart-call-filter)
else()
  set(_typeart_filter)
endif()
set(CMAKE_C_COMPILER "${_typeart_prefix}/bin/typeart-clang" ${_typeart_filter})
set(CMAKE_CXX_COMPILER "${_typeart_prefix}/bin/typeart-clang++" ${_typeart_filter})
set(CMAKE_Fortran_COMPILER "${_typeart_prefix}/bin/typeart-flang" ${_typeart_filter})

# CMake's variables choose the MPI, and else the wrappers' own.
macro(_typeart_choose_mpi variable environment_variable)
  if(NOT ${variable} AND NOT "$ENV{${environment_variable}}" STREQUAL "")
    set(${variable} "$ENV{${environment_variable}}" CACHE FILEPATH "MPI compiler wrapper")
  endif()
endmacro()
_typeart_choose_mpi(MPI_C_COMPILER TYPEART_MPICC)
_typeart_choose_mpi(MPI_CXX_COMPILER TYPEART_MPICXX)

# For Fortran, FindMPI must ask our wrapper, which knows modules that Flang can read. It asks the site's in turn.
set(_typeart_mpifort "${_typeart_prefix}/bin/typeart-mpifort")
if(MPI_Fortran_COMPILER AND NOT MPI_Fortran_COMPILER MATCHES "typeart-mpifort$")
  set(TYPEART_MPIFORT "${MPI_Fortran_COMPILER}" CACHE STRING "The site's MPI wrapper for Fortran" FORCE)
endif()
_typeart_choose_mpi(TYPEART_MPIFORT TYPEART_MPIFORT)
if(NOT TYPEART_MPIFORT AND (MPI_HOME OR DEFINED ENV{MPI_HOME} OR MPI_EXECUTABLE_SUFFIX))
  find_program(TYPEART_MPIFORT NAMES "mpifort${MPI_EXECUTABLE_SUFFIX}" "mpif90${MPI_EXECUTABLE_SUFFIX}"
               HINTS ${MPI_HOME} ENV MPI_HOME PATH_SUFFIXES bin)
endif()
if(TYPEART_MPIFORT)
  set(ENV{TYPEART_MPIFORT} "${TYPEART_MPIFORT}")
endif()
set(MPI_Fortran_COMPILER "${_typeart_mpifort}" CACHE FILEPATH "MPI compiler wrapper" FORCE)

set(typeart_DIR "${_typeart_prefix}/lib/cmake/typeart" CACHE PATH "The folder of typeart's CMake package")
include("${_typeart_prefix}/lib/cmake/typeart/typeartAddTest.cmake")
