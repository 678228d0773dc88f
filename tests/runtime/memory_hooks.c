// UCX learns that registered memory is gone by patching libc's munmap. It must still learn that of a large free().
// RUN: typeart-clang %opt %s -l:libucm.so.0 -Wl,--no-as-needed -l:libucs.so.0 -o program && ./program
// CHECK: status 0, unmap seen
#include <stdio.h>
#include <stdlib.h>

enum { VM_UNMAPPED = 1 << 17, BYTES = 64 << 20 };
int ucm_set_event_handler(int events, int priority, void (*handler)(int, void *, void *), void *argument);

static volatile int events;
static void note(int type, void *event, void *argument) { events++; }

int main(void) {
  int status = ucm_set_event_handler(VM_UNMAPPED, 0, note, NULL);
  char *volatile block = malloc(BYTES);
  block[0] = 1;
  events = 0;
  free(block);
  printf("status %d, unmap %s\n", status, events ? "seen" : "missed");
}
