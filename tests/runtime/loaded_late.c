// A program that is not instrumented opens a library that is, and frees that library's block.
// RUN: typeart-clang %opt %route -DPLUGIN -shared -fPIC %s -o plugin.so
// RUN: %clang -O2 %s -o host
// RUN: ./host
#ifdef PLUGIN
#include "parts/show.h"

float *make(void) { return calloc(6, sizeof(float)); }
void describe(const void *block) { SHOW(block); }
#else
#include <dlfcn.h>
#include <stdlib.h>

int main(void) {
  void *plugin = dlopen("./plugin.so", RTLD_NOW | RTLD_LOCAL);
  void (*describe)(const void *) = dlsym(plugin, "describe");
  float *block = ((float *(*)(void))dlsym(plugin, "make"))();
  describe(block); // CHECK: block: float x 6;
  free(block);
  describe(block); // CHECK-NEXT: block: unknown;

  // Its calls of free now go through the runtime, which must therefore stay.
  dlclose(plugin);
  void *volatile other = malloc(8);
  free(other);
}
#endif
