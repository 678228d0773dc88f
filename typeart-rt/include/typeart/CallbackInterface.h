/*
 * Announces allocations to the runtime by hand. Source and binary compatible with TypeART 1.9.
 *
 * Each announcement is of `count` elements of the type `type_id` at `addr`, and replaces the records that it overlaps.
 * A null address, or a size that overflows, is ignored.
 */
#ifndef TYPEART_CALLBACKINTERFACE_H
#define TYPEART_CALLBACKINTERFACE_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A heap block. It lives until __typeart_free, or until its memory goes to free, realloc or munmap. */
void __typeart_alloc(const void *addr, int type_id, size_t count);

/* Ends the heap block that starts at `addr`, if there is one. */
void __typeart_free(const void *addr);

/* A variable that lives until the process ends. */
void __typeart_alloc_global(const void *addr, int type_id, size_t count);

/* A local variable. It lives until __typeart_leave_scope, or until its thread ends. */
void __typeart_alloc_stack(const void *addr, int type_id, size_t count);

/* Ends the `alloca_count` local variables that this thread has announced last. */
void __typeart_leave_scope(int alloca_count);

/* The same functions under the names that TypeART uses inside OpenMP regions. */
void __typeart_alloc_omp(const void *addr, int type_id, size_t count);
void __typeart_free_omp(const void *addr);
void __typeart_alloc_stack_omp(const void *addr, int type_id, size_t count);
void __typeart_leave_scope_omp(int alloca_count);

#ifdef __cplusplus
}
#endif

#endif
