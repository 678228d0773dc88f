// The real BLAS is the oracle. A page that faults shows how far each routine reaches into each array; the contract must
// accept exactly that length, and refuse one element less, and integers.
//
// Without heap tracking, because a block that is held as `double *` for a call would match from then on.
// RUN: typeart-clang --typeart-heap=false -w -I%S --typeart-contracts=blas %s -lblas
// RUN: for mode in exact short integers; do typeart run -- ./a.out $mode > probes 2> log || true; \
// RUN:   jq -r --argjson probes "$(cat probes)" '[.findings[]] | "\([.[].check] | unique) in \([.[].call] | unique | length) routines, \
// RUN:   \($probes - ([.[].count] | add // 0)) of \($probes) silent"' typeart-report/report.json; done
// CHECK: [] in 0 routines, [[PROBES:[0-9]{4}]] of [[PROBES]] silent
// CHECK-NEXT: ["buffer-overflow"] in 216 routines, 0 of [[PROBES]] silent
// CHECK-NEXT: ["buffer-type"] in 216 routines, 0 of [[PROBES]] silent
#include <CallbackInterface.h>
#include <TypeInterface.h>
#include <cblas.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { ROOM = 2048, PAGE = 4096 };

// The arguments of the call at hand.
static int layout, trans, uplo, m, n, kl = 1, ku = 2, lda = 9, incx, incy, step;
static char letter;
static void *x, *y, *a, *scalar, *result;
static void **const arrays[] = {&x, &y, &a};

// The probe at hand.
static char *pages, *mode;
static int probed, length, real_size, element_size, probes;
static enum { SEARCHING, JUDGING, DONE } state;
static sigjmp_buf after_fault;

static void on_fault(int signal) { siglongjmp(after_fault, signal); }

static void start(void) { probed = 0, length = 0, state = SEARCHING; }

// Fills all arrays with ones, and ends the probed one at the page that faults.
static void lay_out(void) {
  for (int i = 0; i < 4 * ROOM / real_size; i++)
    real_size == 4 ? (((float *)pages)[i] = 1) : (((double *)pages)[i] = 1);
  scalar = pages, result = pages + 64, x = pages + 128, y = pages + ROOM, a = pages + 2 * ROOM;
  *arrays[probed] = pages + 4 * ROOM - length * element_size;
  int type = mode[0] == 'i' ? (real_size == 4 ? TYPEART_INT32 : TYPEART_INT64) : real_size == 4 ? TYPEART_FLOAT : TYPEART_DOUBLE;
  if (state == JUDGING)
    __typeart_alloc(*arrays[probed], type, length * element_size / real_size);
}

static void advance(int faulted) {
  if (state == SEARCHING && faulted) {
    length++;
  } else if (state == SEARCHING && length > 0) {
    state = JUDGING, length -= mode[0] == 's', probes++;
  } else {
    if (state == JUDGING)
      __typeart_free(*arrays[probed]);
    length = 0, state = ++probed < 3 ? SEARCHING : DONE;
  }
}

#define PROBE(call)                   \
  for (start(); state != DONE;) {     \
    lay_out();                        \
    if (sigsetjmp(after_fault, 0)) {  \
      advance(1);                     \
    } else {                          \
      call;                           \
      advance(0);                     \
    }                                 \
  }
#define JOIN(first, second, third) first##second##third
#define NAME(first, second, third) JOIN(first, second, third)
#define FORTRAN(name, ...) \
  if (layout == CblasColMajor) { void NAME(, name, _)(); PROBE(NAME(, name, _)(__VA_ARGS__)) }
#define CBLAS(name, ...) PROBE(NAME(cblas_, name, )(__VA_ARGS__))

#define P s
#define REAL float
#include "parts/routines.h"
#define P d
#define REAL double
#include "parts/routines.h"
#define COMPLEX
#define P c
#define R s
#define REAL float
#include "parts/routines.h"
#define P z
#define R d
#define REAL double
#include "parts/routines.h"

int main(int argc, char **argv) {
  mode = argv[1];
  // Not `mmap`, which would be tracked.
  pages = (char *)syscall(SYS_mmap, NULL, 4 * ROOM + PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(pages + 4 * ROOM, PAGE, PROT_NONE);
  sigaction(SIGSEGV, &(struct sigaction){.sa_handler = on_fault, .sa_flags = SA_NODEFER}, NULL);
  for (int variant = 0; variant < 6; variant++) {
    // The last line of a band is whole, so that BLAS reaches as far as its documentation says.
    if (variant % 2)
      layout = CblasRowMajor, uplo = CblasLower, m = 3, n = 5;
    else
      layout = CblasColMajor, uplo = CblasUpper, m = 5, n = 3;
    trans = CblasNoTrans + variant / 2, letter = "nTC"[variant / 2];
    incx = (int[]){1, -2, 3}[variant / 2], incy = (int[]){-3, 1, 2}[variant / 2], step = abs(incx);
    s_routines(), d_routines(), c_routines(), z_routines();
  }
  printf("%d\n", probes);
  return 0;
}
