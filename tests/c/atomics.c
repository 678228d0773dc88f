// Atomic objects and built-ins, and thread-local storage.
// RUN: %S/parts/like-clang %clang %s -latomic -pthread
// CHECK: like Clang in {{[1-9][0-9]*}} lines
#include "parts/show.h"
#include <pthread.h>
#include <stdatomic.h>

struct pair { int a, b; };
#ifdef FOR_GCC
struct odd { char bytes[4]; };
#else
struct odd { char bytes[3]; };
#endif
struct large { long values[4]; };
static _Atomic long counter = 5;
static _Atomic double total;
static _Thread_local int own = 7;
static __thread int *own_pointer __attribute__((tls_model("initial-exec")));

static void *work(void *unused) {
  own_pointer = &own;
  for (int i = 0; i < 10000; i++) counter++, total += 0.5, ++*own_pointer;
  return (void *)(long)own;
}

static int take(_Atomic int value) { return ++value; }

int main(void) {
  pthread_t threads[2]; void *result;
  for (int i = 0; i < 2; i++) pthread_create(&threads[i], 0, work, 0);
  for (int i = 0; i < 2; i++) pthread_join(threads[i], &result), I(result);
  I(counter); R(total); I(own); I(take(1));
  _Atomic short small = 3; _Atomic _Bool flag = 0; _Atomic long double wide = 1; _Atomic __int128 big = 1;
  I(small *= 1000); I(small >>= 2); I(small--); I(flag++); I(flag |= 1); R(wide /= 3); I((big <<= 100) >> 90);
  _Atomic struct pair pair = (struct pair){1, 2}; _Atomic struct odd odd; _Atomic struct large large;
  struct pair p = pair; odd = (struct odd){"ab"}; large = (struct large){{[3] = 4}};
  struct odd o = odd; struct large l = atomic_load(&large); I(p.b); I(o.bytes[1]); I(l.values[3]); I(sizeof odd);
  I(atomic_compare_exchange_strong(&pair, &p, ((struct pair){3, 4}))); I(atomic_compare_exchange_strong(&pair, &p, p)); I(p.a);
  struct odd other_odd = {"xy"}; atomic_init(&odd, o); I(atomic_exchange(&odd, other_odd).bytes[0]); I(atomic_load(&odd).bytes[1]);
  I(atomic_compare_exchange_strong(&odd, &o, o)); S(o.bytes); I(atomic_compare_exchange_strong(&odd, &o, ((struct odd){"z"})));
  atomic_store(&odd, atomic_load(&odd)); o = odd; S(o.bytes); I(atomic_is_lock_free(&large));
  int list[8]; int *_Atomic cursor; atomic_init(&cursor, list);
  cursor++; ++cursor; cursor--; I(atomic_fetch_add(&cursor, 2) - list); I(atomic_exchange(&cursor, list) - list);
  I(atomic_fetch_xor_explicit(&counter, 3, V(memory_order_relaxed))); R(atomic_fetch_sub(&total, 1.5)); I(atomic_is_lock_free(&counter));
  atomic_flag lock = ATOMIC_FLAG_INIT;
  I(atomic_flag_test_and_set(&lock)); I(atomic_flag_test_and_set(&lock)); atomic_flag_clear(&lock); atomic_thread_fence(memory_order_acquire);
  int x = 6, y = 1, z; int *at = list; unsigned char byte = 0; double real = 1, other = 2;
  I(__atomic_add_fetch(&x, 2, __ATOMIC_RELAXED)); I(__atomic_nand_fetch(&x, 12, __ATOMIC_ACQ_REL)); I(__atomic_max_fetch(&x, 3, 5));
  I(__atomic_fetch_min(&x, -3, 5)); I(__atomic_add_fetch(&at, 8, 5) - list); __atomic_store_n(&x, 4, __ATOMIC_RELEASE);
  __atomic_exchange(&x, &y, &z, 5); I(z); __atomic_load(&other, &real, 2); R(real); __atomic_store(&y, &z, 0); I(y);
  I(__atomic_compare_exchange_n(&x, &y, 9, 0, 5, 2)); I(y); I(__atomic_compare_exchange(&x, &y, &z, 0, 5, 5)); I(x);
  I(__atomic_test_and_set(&byte, 5)); I(byte); __atomic_clear(&byte, 5); I(byte); __atomic_signal_fence(5);
  I(__sync_fetch_and_add(&x, 2)); I(__sync_sub_and_fetch(&byte, 1)); I(__sync_nand_and_fetch(&x, 3)); __sync_synchronize();
  I(__sync_val_compare_and_swap(&x, 0, 1)); I(__sync_bool_compare_and_swap(&x, x, 1)); I(__sync_lock_test_and_set(&x, 8));
  __sync_lock_release(&x); I(x); I(__sync_val_compare_and_swap(&at, at, list) - list); I(__sync_fetch_and_add(&at, (int *)4) - list); I(at - list);
}
