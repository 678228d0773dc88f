# Builds a CMake project with typeart-rs:
#
#   cmake -DCMAKE_TOOLCHAIN_FILE=<prefix>/share/typeart/toolchain.cmake ...
#
# The compilers are the wrappers without MPI, so find_package(MPI) decides which targets get MPI, as it always does.

get_filename_component(_typeart_prefix "${CMAKE_CURRENT_LIST_DIR}/../.." ABSOLUTE)

# The macro turns the call filter on. Unlike a flag, it does not upset other tools that read the compile commands.
set(CMAKE_C_COMPILER "${_typeart_prefix}/bin/typeart-clang" -DTYPEART_FILTER_BY_DEFAULT)
set(CMAKE_CXX_COMPILER "${_typeart_prefix}/bin/typeart-clang++" -DTYPEART_FILTER_BY_DEFAULT)
set(CMAKE_Fortran_COMPILER "${_typeart_prefix}/bin/typeart-flang" -DTYPEART_FILTER_BY_DEFAULT)

# A CUDA compiler that the user has named stays. Without a toolkit none is set, or check_language(CUDA) would succeed.
if(NOT CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
  find_program(TYPEART_NVCC nvcc HINTS ${CUDAToolkit_ROOT} ENV CUDAToolkit_ROOT ENV CUDA_PATH PATHS /usr/local/cuda
               PATH_SUFFIXES bin DOC "Shows that a CUDA toolkit is installed")
  if(TYPEART_NVCC)
    set(CMAKE_CUDA_COMPILER "${_typeart_prefix}/bin/typeart-clang++" -DTYPEART_FILTER_BY_DEFAULT)
  endif()
endif()

# The build must not depend on the environment that it was configured in.
if(NOT DEFINED TYPEART_CC)
  set(TYPEART_CC "$ENV{TYPEART_CC}" CACHE STRING "The compiler for the printed C, if any")
endif()
if(TYPEART_CC)
  list(APPEND CMAKE_C_COMPILER "--typeart-cc=${TYPEART_CC}")
endif()

# Older versions of CMake know Flang, but few of its flags.
if(CMAKE_VERSION VERSION_LESS 3.28)
  set(CMAKE_Fortran_FLAGS_DEBUG_INIT -g)
  set(CMAKE_Fortran_FLAGS_RELEASE_INIT -O3)
  set(CMAKE_Fortran_FLAGS_RELWITHDEBINFO_INIT "-O2 -g")
  set(CMAKE_Fortran_FLAGS_MINSIZEREL_INIT -O2)
  set(CMAKE_Fortran_COMPILE_OPTIONS_PIC -fPIC)
  set(CMAKE_Fortran_COMPILE_OPTIONS_PIE -fPIE)
endif()

# CMake would look for LLVM's tools beside the wrappers.
if(NOT CMAKE_C_COMPILER_AR)
  execute_process(COMMAND "${_typeart_prefix}/bin/typeart-clang" --typeart-cc= -print-prog-name=clang
                  OUTPUT_VARIABLE _typeart_llvm OUTPUT_STRIP_TRAILING_WHITESPACE)
  get_filename_component(_typeart_llvm "${_typeart_llvm}" DIRECTORY)
  foreach(_typeart_language C CXX CUDA Fortran)
    set(CMAKE_${_typeart_language}_COMPILER_AR "${_typeart_llvm}/llvm-ar" CACHE FILEPATH "LLVM's archiver")
    set(CMAKE_${_typeart_language}_COMPILER_RANLIB "${_typeart_llvm}/llvm-ranlib" CACHE FILEPATH "LLVM's ranlib")
  endforeach()
  find_program(CMAKE_CXX_COMPILER_CLANG_SCAN_DEPS clang-scan-deps PATHS "${_typeart_llvm}" NO_DEFAULT_PATH)
endif()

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
               NAMES_PER_DIR HINTS ${MPI_HOME} ENV MPI_HOME PATH_SUFFIXES bin)
endif()
if(TYPEART_MPIFORT)
  set(ENV{TYPEART_MPIFORT} "${TYPEART_MPIFORT}")
elseif(MPI_C_COMPILER AND NOT MPI_C_COMPILER MATCHES "typeart-mpicc$")
  set(ENV{TYPEART_MPICC} "${MPI_C_COMPILER}")
endif()
set(MPI_Fortran_COMPILER "${_typeart_mpifort}" CACHE FILEPATH "MPI compiler wrapper" FORCE)

set(typeart_DIR "${_typeart_prefix}/lib/cmake/typeart" CACHE PATH "The folder of typeart's CMake package")
include("${_typeart_prefix}/lib/cmake/typeart/typeartAddTest.cmake")
