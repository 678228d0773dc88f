// Memory is tracked in the constructors and destructors of static and thread-local objects, and in exit handlers.
// RUN: typeart-clang++ %opt -pthread %s -o program
// RUN: ./program
#include "parts/show.h"
#include <thread>

static void allocate(const char *when) {
  short own[3];
  void *volatile block = new double[5];
  REQUIRE(has_type(own, TYPEART_INT16, 3) && has_type(block, TYPEART_DOUBLE, 5));
  delete[] static_cast<double *>(block);
  REQUIRE(is_unknown(block));
  puts(when);
}

struct Owner {
  const char *end;
  float *values = new float[7];

  Owner(const char *start, const char *end) : end(end) { allocate(start); }
  ~Owner() {
    REQUIRE(has_type(values, TYPEART_FLOAT, 7));
    delete[] values;
    allocate(end);
  }
};

static Owner global("global starts", "global ends");

int main() {
  atexit([] { allocate("exit handler"); });
  std::thread([] {
    thread_local Owner own("thread starts", "thread ends");
    // Its destructor runs after the runtime's own.
    pthread_key_t key;
    pthread_key_create(&key, [](void *) { allocate("key ends"); });
    pthread_setspecific(key, &own);
  }).join();
}

// CHECK: global starts
// CHECK-NEXT: thread starts
// CHECK-NEXT: thread ends
// CHECK-NEXT: key ends
// CHECK-NEXT: exit handler
// CHECK-NEXT: global ends
