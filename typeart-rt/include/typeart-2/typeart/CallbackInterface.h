/*
 * Announces allocations to the runtime by hand, with the ids of TypeART 2.
 *
 * Each announcement is of `count` elements of the type `type_id` at `addr`, and replaces the records that it overlaps.
 * The labels keep these functions apart from those of TypeART 1.9, whose ids mean other types.
 */
#ifndef TYPEART_2_CALLBACKINTERFACE_H
#define TYPEART_2_CALLBACKINTERFACE_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A heap block. It lives until __typeart_free, or until its memory goes to free, realloc or munmap. */
void __typeart_alloc(const void *addr, int type_id, size_t count) __asm__("__typeart2_alloc");
void __typeart_free(const void *addr);

/* A variable that lives until the process ends. */
void __typeart_alloc_global(const void *addr, int type_id, size_t count) __asm__("__typeart2_alloc_global");

/* A local variable. __typeart_leave_scope ends the `alloca_count` that this thread has announced last. */
void __typeart_alloc_stack(const void *addr, int type_id, size_t count) __asm__("__typeart2_alloc_stack");
void __typeart_leave_scope(int alloca_count);

/* The same functions under the names that TypeART uses inside OpenMP regions. */
void __typeart_alloc_omp(const void *addr, int type_id, size_t count) __asm__("__typeart2_alloc");
void __typeart_free_omp(const void *addr);
void __typeart_alloc_stack_omp(const void *addr, int type_id, size_t count) __asm__("__typeart2_alloc_stack");
void __typeart_leave_scope_omp(int alloca_count);

#ifdef __cplusplus
}
#endif

#endif
