// RUN: export TYPEART_MPICC=mpicc.openmpi
// RUN: typeart-mpicc %opt %route --typeart-contracts=hdf5 $(pkg-config --cflags hdf5-openmpi) -c %s -o program.o
// RUN: typeart-mpicc program.o $(pkg-config --libs hdf5-openmpi) -o program
// RUN: %project/tests/bounds/parts/findings %s ./program
// CHECK: H5Dwrite reads `float` as `int`
// CHECK: all 7 findings as expected
#include <hdf5.h>
#include <stdlib.h>

struct particle {
  int id;
  double position[3];
};

static hid_t particle_type(hid_t id_type) {
  hid_t type = H5Tcreate(H5T_COMPOUND, sizeof(struct particle));
  H5Tinsert(type, "id", HOFFSET(struct particle, id), id_type);
  H5Tinsert(type, "position", HOFFSET(struct particle, position), H5Tarray_create(H5T_NATIVE_DOUBLE, 1, (hsize_t[]){3}));
  return type;
}

int main(void) {
  hid_t file = H5Fcreate("data.h5", H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT);
  hid_t space = H5Screate_simple(2, (hsize_t[]){4, 6}, NULL), row = H5Screate_simple(1, (hsize_t[]){6}, NULL);
  hid_t set = H5Dcreate(file, "field", H5T_NATIVE_DOUBLE, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
  float *field = calloc(24, sizeof *field);
  static struct { float values[20], more[4]; } halves;
  float *twenty = calloc(20, sizeof(float));

  H5Dwrite(set, H5T_NATIVE_FLOAT, H5S_ALL, H5S_ALL, H5P_DEFAULT, field);
  H5Dwrite(set, H5T_NATIVE_INT, H5S_ALL, H5S_ALL, H5P_DEFAULT, field); // expect: buffer-type
  H5Dread(set, H5T_NATIVE_FLOAT, H5S_ALL, H5S_ALL, H5P_DEFAULT, &halves);
  H5Dread(set, H5T_NATIVE_UINT, H5S_ALL, H5S_ALL, H5P_DEFAULT, &halves); // expect: buffer-type
  H5Dwrite(set, H5T_NATIVE_FLOAT, space, H5S_ALL, H5P_DEFAULT, twenty); // expect: buffer-overflow

  H5Sselect_hyperslab(space, H5S_SELECT_SET, (hsize_t[]){1, 0}, NULL, (hsize_t[]){1, 6}, NULL);
  H5Dread(set, H5T_NATIVE_FLOAT, row, space, H5P_DEFAULT, field + 18);
  H5Dwrite(set, H5T_NATIVE_FLOAT, row, space, H5P_DEFAULT, field + 19); // expect: buffer-overflow
  H5Sselect_hyperslab(space, H5S_SELECT_SET, (hsize_t[]){0, 5}, NULL, (hsize_t[]){4, 1}, NULL);
  H5Dwrite(set, H5T_NATIVE_FLOAT, H5S_ALL, space, H5P_DEFAULT, field);
  H5Dwrite(set, H5T_NATIVE_FLOAT, H5S_ALL, space, H5P_DEFAULT, twenty); // expect: buffer-overflow
  H5Sselect_none(space);
  H5Dwrite(set, H5T_NATIVE_FLOAT, space, space, H5P_DEFAULT, NULL);

  struct particle particles[6] = {{0}};
  hid_t attribute = H5Acreate(set, "particles", particle_type(H5T_NATIVE_INT), row, H5P_DEFAULT, H5P_DEFAULT);
  H5Awrite(attribute, particle_type(H5T_NATIVE_INT), particles);
  H5Aread(attribute, particle_type(H5T_NATIVE_FLOAT), particles); // expect: buffer-type
  H5Awrite(attribute, particle_type(H5T_NATIVE_INT), particles + 1); // expect: buffer-overflow
}
