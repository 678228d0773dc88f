// Each event of a behaviour comes when docs/plugins.md says.
// RUN: typeart-clang %opt -w --typeart-plugin="$(dirname %runner)/../events-plugin" %s && ./a.out > printed
// RUN: FileCheck --match-full-lines %s < printed
#include <stdio.h>

void say(const char *text) { printf("%s ", text); }
static int noisy(void) { return say("value"), 1; }
static void take(int number, int *pointer) { say("call"); }
int v_static;

// CHECK: enter:parameter enter:inner value leave:inner leave:parameter
static int returning(int v_parameter) {
  int v_inner;
  return noisy();
}

// CHECK-NEXT: enter:a leave:a enter:a enter:b leave:b leave:a enter:c leave:c out enter-with-length:d leave:d
static void jumping(int two) {
  for (int i = 0;; i++) {
    int v_a;
    if (i == 0)
      continue;
    int v_b;
    break;
  }
  {
    int v_c;
    switch (two) {
      int v_bypassed;
    case 2:
      goto inside;
    }
    say("skipped");
  inside:
    goto out;
  }
out:
  say("out");
  int v_d[two];
}

// CHECK-NEXT: enter:static enter:x assign:x read:static /assign:x pass-1:x call /pass-1:x leave:x leave:static
static void using(void) {
  int v_x;
  v_x = v_static;
  take(0, &v_x);
}

// CHECK-NEXT: enter:row iterate-by-i:row assign:row index-Access:row /index-Access:row /assign:row /iterate-by-i:row index-Address:row /index-Address:row leave:row
static void indexing(void) {
  int v_row[1], i;
  for (i = 0; i < 1; i++)
    v_row[i] = i;
  int *end = &v_row[i];
}

// The first behaviour takes the read, and the second gets what the first declines.
// CHECK-NEXT: enter:answer leave:answer 43
static void declining(void) {
  printf("%d", ({ int v_answer = 1; v_answer + 1; }));
}

int main(void) {
  returning(0), puts("");
  jumping(2), puts("");
  using(), puts("");
  indexing(), puts("");
  declining(), puts("");
  return 0;
}
