// Attributes, globs, system headers and -fwrapv each switch traps off.
// RUN: mkdir system vendor
// RUN: echo 'static int in_system_header(int n) { return n + n; }' > system/library.h
// RUN: echo 'static int in_vendor_file(int n) { return n + n; }' > vendor/mix.h
// RUN: traps() { typeart-clang %opt %route -isystem system -Ivendor --typeart-overflow --typeart-overflow-recover "$@" %s && \
// RUN:   { typeart run -- ./a.out > log 2>&1 || true; } && \
// RUN:   echo "traps: $(jq -r '.findings[].location | "\(.file | sub(".*/"; "")):\(.line)"' typeart-report/report.json | sort | xargs)."; }
// RUN: traps
// CHECK: traps: exemptions.c:21 exemptions.c:22 mix.h:1.
// RUN: traps --typeart-overflow-exempt-functions='hash_*' --typeart-overflow-exempt-files='vendor/*'
// CHECK: traps: exemptions.c:22.
// RUN: traps --typeart-overflow-system-headers
// CHECK: traps: exemptions.c:21 exemptions.c:22 library.h:1 mix.h:1.
// RUN: traps -fwrapv
// CHECK: traps: .
#include <library.h>
#include <mix.h>

__attribute__((no_sanitize("signed-integer-overflow"))) static int like_the_sanitizer(int n) { return n + n; }
__attribute__((annotate("typeart_no_overflow"))) static int annotated(int n) { return n + n; }
static int hash_step(int n) { return n * 31; }
static int shifted(int n) { return n << 4; }

int main(void) {
  volatile int n = 2000000000;
  volatile int result = like_the_sanitizer(n) ^ annotated(n) ^ hash_step(n) ^ shifted(n);
  result = in_system_header(n) ^ in_vendor_file(n);
  return 0;
}
