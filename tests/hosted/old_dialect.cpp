// C++98, with the allocating code in a precompiled header; and an error is the compiler's own, once.
// RUN: typeart-clang++ -std=c++98 -x c++-header %S/parts/factory.h -o factory.pch
// RUN: typeart-clang++ -std=c++98 -include-pch factory.pch %s -o program
// RUN: ./program
// RUN: not typeart-clang++ -std=c++98 -include-pch factory.pch -DBROKEN -c %s -o broken.o
// RUN: test ! -e broken.o
// CHECK: 6 elements of 4 bytes
// CHECK: error: use of undeclared identifier 'missing'
// CHECK-NOT: error:
#include <cstdio>
#include <RuntimeInterface.h>

int main() {
  int id;
  size_t count;
  if (typeart_get_type(make_samples(6), &id, &count) != TYPEART_OK) return 1;
  std::printf("%lu elements of %lu bytes\n", count, typeart_get_type_size(id));
#ifdef BROKEN
  return missing;
#endif
}
