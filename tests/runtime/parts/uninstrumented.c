// A library that a plain compiler builds.
#define _GNU_SOURCE
#include <setjmp.h>
#include <stdlib.h>
#include <sys/mman.h>

void library_free(void *block) { free(block); }
void *library_realloc(void *block, size_t bytes) { return realloc(block, bytes); }
void library_munmap(void *start, size_t bytes) { munmap(start, bytes); }

static jmp_buf escape;

void library_try(void (*attempt)(void)) {
  if (!setjmp(escape)) attempt();
}

void library_fail(void) { longjmp(escape, 1); }
