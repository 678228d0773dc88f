// Attributes and flags that the linker sees give the symbols that Clang gives.
// RUN: %S/parts/like-clang %clang %s
// RUN: symbols() { llvm-readelf --symbols --wide $1 | awk '$5 ~ /GLOBAL|WEAK/ {print $8, $4, $5, $6, ($7 ~ /^[0-9]/ ? "defined" : $7)}' | sort; }
// RUN: relocations() { llvm-strip --strip-debug $1; llvm-readelf --relocs --wide $1 | awk '/R_X86/ && $5 ~ /^[a-z]/ {print $3, $5}' | sort -u; }
// RUN: for flags in -fPIC -fno-pic -fPIE "-fPIC -fvisibility=hidden" -fcommon "-fPIC -fno-semantic-interposition" -fno-plt -fstack-protector-all; do \
// RUN:   %clang -w -O1 $flags -c %s -o plain.o; \
// RUN:   typeart-clang -w -O1 $flags --typeart-route=source --typeart-{heap,stack,global}=false -c %s -o ours.o; \
// RUN:   diff <(symbols plain.o; relocations plain.o) <(symbols ours.o; relocations ours.o); done
// RUN: llvm-objdump --syms ours.o
// CHECK: like Clang in {{[1-9][0-9]*}} lines
// CHECK-DAG: table{{.*}} kept_entry
// CHECK-DAG: own_text{{.*}} placed
#include "parts/show.h"

int tentative, initialised = 1;
extern char **environ;
_Thread_local int per_thread;
__attribute__((weak)) int replaceable = 2;
__attribute__((weak)) extern int absent;
__attribute__((weak)) void absent_function(void);
static void weakly_named(void) __attribute__((weakref("also_absent")));
__attribute__((visibility("hidden"))) int hidden = 3;
__attribute__((visibility("protected"))) int protected(void) { return 4; }
__attribute__((section("table"), used)) static const int kept_entry = 5;
extern const int __start_table[];
__attribute__((section("own_text"), noinline, aligned(64))) int placed(void) { return 6; }
int renamed(void) __asm__("other_name");
int renamed(void) { return 7; }
int other_name(void);
int second_name(void) __attribute__((alias("other_name")));
int third_name(void) __attribute__((weak, alias("second_name")));
extern int same_variable __attribute__((alias("initialised")));
#pragma weak by_pragma
int by_pragma(void) { return 8; }
inline int inline_only(void) { return 9; }
inline int inline_and_emitted(void) { return 10; }
extern int inline_and_emitted(void);
static inline __attribute__((always_inline)) int forced(void) { return 11; }

__attribute__((constructor(200))) static void second(void) { S("second"); }
__attribute__((constructor)) static void third(void) { S("third"); }
__attribute__((constructor(101))) static void first(void) { S("first"); }
__attribute__((destructor)) static void last(void) { S("last"); }

int main(void) {
  extern int tentative;
  I(tentative + initialised + per_thread + replaceable + hidden); I(&absent == 0); I(!absent_function); I(!weakly_named);
  I(protected()); I(*__start_table); I(placed()); I((long)placed % 64); I(renamed() + other_name() + third_name());
  I(&same_variable == V(&initialised)); I(by_pragma()); I(inline_and_emitted()); I(forced()); I(environ != 0);
}
