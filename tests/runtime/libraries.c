// Each object brings its layouts and its globals when it is loaded. Only the globals go when it is closed.
// RUN: typeart-clang %opt %route -DPLUGIN -shared -fPIC %s -o plugin.so
// RUN: typeart-clang %opt %route %s -o program
// RUN: ./program > with-file
// RUN: for id in $(sed -n 's/^id //p' with-file); do grep -A1 -x -- "- id: $id" types.yaml | grep -q struct.node; done
// RUN: rm types.yaml && ./program | diff - with-file
// RUN: echo '- id: [' > types.yaml && ./program 2> warning | diff - with-file
// RUN: cat with-file warning
#include "parts/show.h"

#ifdef PLUGIN
struct node {
  float weight[2];
};
struct node nodes[3];
_Thread_local short per_thread[6];

void *make(void) {
  struct node *node = calloc(2, sizeof *node);
  return node;
}
#else
#include <dlfcn.h>

struct node {
  long key, value;
} own;

static void print_id(const void *address) {
  int id;
  REQUIRE(typeart_get_type_id(address, &id) == TYPEART_OK);
  printf("id %d\n", id);
}

__attribute__((constructor(101))) static void before_main(void) {
  SHOW(&own.value); // CHECK: int64 x 1;
}

int main(void) {
  print_id(&own); // CHECK-NEXT: id
  for (int round = 0; round < 2; round++) {
    void *plugin = dlopen("./plugin.so", RTLD_NOW);
    char *nodes = dlsym(plugin, "nodes"), *per_thread = dlsym(plugin, "per_thread");
    char *made = ((void *(*)(void))dlsym(plugin, "make"))();
    REQUIRE(has_type(nodes + 12, TYPEART_FLOAT, 1) && has_type(per_thread, TYPEART_INT16, 6));
    print_id(nodes); // CHECK-COUNT-2: id
    dlclose(plugin);
    REQUIRE(is_unknown(nodes) && is_unknown(per_thread) && has_type(made + 4, TYPEART_FLOAT, 1));
  }
}

__attribute__((destructor(101))) static void after_main(void) {
  SHOW(&own); // CHECK-NEXT: struct.node x 1;
}
// CHECK-NEXT: typeart: warning: types.yaml: not a list of types
#endif
