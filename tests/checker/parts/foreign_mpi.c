// An MPI library of no known family.
#include <string.h>

int PMPI_Initialized(int *flag) { return *flag = 0; }

int PMPI_Get_library_version(char *text, int *length) {
  *length = strlen(strcpy(text, "Foreign MPI 1.0"));
  return 0;
}

int MPI_Init(int *argc, char ***argv) { return 0; }
