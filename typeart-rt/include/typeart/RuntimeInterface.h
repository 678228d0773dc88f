/*
 * Asks the runtime what lies at an address. Source and binary compatible with TypeART 1.9.
 *
 * Any thread may call these functions at any time. A null pointer for a result gives TYPEART_ERROR.
 *
 * The examples use:  struct cell { int tag; double mass; float flux[2]; } cells[5];   (24 bytes each)
 */
#ifndef TYPEART_RUNTIMEINTERFACE_H
#define TYPEART_RUNTIMEINTERFACE_H

#include "Assertions.h"
#include "TypeInterface.h"

#include <stddef.h>
#ifndef __cplusplus
#include <stdbool.h>
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef enum typeart_status_t {
  TYPEART_OK,
  TYPEART_UNKNOWN_ADDRESS, /* no tracked allocation contains the address */
  TYPEART_BAD_ALIGNMENT,   /* the address is in padding, or in the middle of a built-in type */
  TYPEART_BAD_OFFSET,      /* the offset lies behind the record */
  TYPEART_WRONG_KIND,      /* the type is not a record or a vector */
  TYPEART_INVALID_ID,      /* no type has the id */
  TYPEART_ERROR            /* an invalid argument, or no memory */
} typeart_status;

/* A record or a vector. The runtime owns the name and the lists, and keeps them until the process ends. */
typedef struct typeart_struct_layout_t {
  int type_id;
  const char *name; /* "struct.cell" */
  size_t extent;    /* in bytes, with trailing padding */
  size_t num_members;
  const size_t *offsets; /* rising; the members of a union share theirs */
  const int *member_types;
  const size_t *count; /* of each member's elements: 1 unless it is an array, 0 for a flexible one */
} typeart_struct_layout;

/*
 * The outermost type of which an element starts exactly at `addr`, and how many elements there are from there on.
 *
 *   &cells[1]          struct cell, 4
 *   &cells[1].flux[0]  TYPEART_FLOAT, 2
 *
 * Fails with TYPEART_UNKNOWN_ADDRESS, TYPEART_BAD_ALIGNMENT or TYPEART_INVALID_ID.
 */
typeart_status typeart_get_type(const void *addr, int *type_id, size_t *count);

/* Each gives one result of typeart_get_type. */
typeart_status typeart_get_type_length(const void *addr, size_t *count);
typeart_status typeart_get_type_id(const void *addr, int *type_id);

/*
 * The allocation's own element type, without looking at members, so `addr` may even be in padding. `count` includes
 * the element that contains `addr`, and `byte_offset` is counted from that element's start.
 *
 *   &cells[1].flux[0]  struct cell, count 4, base_address &cells[0], byte_offset 16
 *
 * Fails with TYPEART_UNKNOWN_ADDRESS or TYPEART_INVALID_ID.
 */
typeart_status typeart_get_containing_type(const void *addr, int *type_id, size_t *count, const void **base_address,
                                           size_t *byte_offset);

/*
 * Goes down one level: the member at `offset` in the record at `base_addr`, whose layout is `container_layout`.
 * Gives the member's type and address, the offset within its element, and the elements from that one on. If that
 * offset is not 0 the member is a record, and another call goes further.
 *
 *   &cells[1], 20      TYPEART_FLOAT, &cells[1].flux[0], offset 0, count 1
 *
 * Fails with TYPEART_BAD_OFFSET, TYPEART_BAD_ALIGNMENT, TYPEART_INVALID_ID, or TYPEART_ERROR for an invalid layout.
 */
typeart_status typeart_get_subtype(const void *base_addr, size_t offset, const typeart_struct_layout *container_layout,
                                   int *subtype_id, const void **subtype_base_addr, size_t *subtype_byte_offset,
                                   size_t *subtype_count);

/* A code address just behind the place where `addr` was allocated. Null, with TYPEART_UNKNOWN_ADDRESS, if none. */
typeart_status typeart_get_return_address(const void *addr, const void **return_addr);

/*
 * The source position of a code address from typeart_get_return_address. The caller frees the three strings.
 * It runs llvm-symbolizer or addr2line, and fails with TYPEART_UNKNOWN_ADDRESS without them or outside any module.
 */
typeart_status typeart_get_source_location(const void *addr, char **file, char **function, char **line);

/* The layout of a type. Fails with TYPEART_WRONG_KIND or TYPEART_INVALID_ID, and then leaves an empty layout. */
typeart_status typeart_resolve_type_id(int type_id, typeart_struct_layout *struct_layout);

/* typeart_get_type_id, followed by typeart_resolve_type_id. */
typeart_status typeart_resolve_type_addr(const void *addr, typeart_struct_layout *struct_layout);

/* "typeart_unknown_struct" if no type has the id. */
const char *typeart_get_type_name(int type_id);

/* In bytes; 0 if no type has the id. */
size_t typeart_get_type_size(int type_id);

bool typeart_is_valid_type(int type_id);       /* some type has the id */
bool typeart_is_reserved_type(int type_id);    /* below TYPEART_NUM_RESERVED_IDS */
bool typeart_is_builtin_type(int type_id);     /* from TYPEART_INT8 to TYPEART_POINTER */
bool typeart_is_struct_type(int type_id);      /* not reserved, whether or not some type has the id */
bool typeart_is_userdefined_type(int type_id); /* a struct, class, union, derived type or COMMON block */
bool typeart_is_vector_type(int type_id);      /* a SIMD vector */

const char *typeart_get_project_version(void); /* of typeart-rs: "major.minor.patch" */
const char *typeart_get_git_revision(void);    /* ten digits, and "+" if there were uncommitted changes; or "N/A" */
const char *typeart_get_llvm_version(void);    /* "major.minor" */

#ifdef __cplusplus
}
#endif

#endif
