/*
 * Asks the runtime what lies at an address. Source compatible with TypeART 2.0.
 *
 * Any thread may call these functions at any time. A null pointer for a result gives TYPEART_ERROR. Each function that
 * differs from TypeART 1.9's has a symbol of its own, so clients of both versions can share a process.
 *
 * The examples use:  struct cell { int tag; double mass; float flux[2]; } cells[5];   (24 bytes each)
 */
#ifndef TYPEART_2_RUNTIMEINTERFACE_H
#define TYPEART_2_RUNTIMEINTERFACE_H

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
  const char *name; /* "cell" */
  size_t extent;    /* in bytes, with trailing padding */
  size_t num_members;
  const size_t *offsets; /* rising; the members of a union share theirs */
  const int *member_types;
  const size_t *count; /* of each member's elements */
} typeart_struct_layout;

/* Elements of one type. */
typedef struct typeart_base_type_info_t {
  const void *address;
  int type_id;
  size_t count;
} typeart_base_type_info;

/* The elements from an address on, and the whole allocation around them. */
typedef struct typeart_type_info_t {
  const void *address;
  int type_id;
  size_t count;
  typeart_base_type_info base_type_info;
} typeart_type_info;

/*
 * The outermost type of which an element starts exactly at `addr`.
 *
 *   &cells[1].flux[0]  TYPEART_FLOAT_32, 2; the base is `cells`, cell, 5
 *
 * After TYPEART_BAD_ALIGNMENT, `address` and the base are still filled in.
 */
typeart_status typeart_get_type(const void *addr, typeart_type_info *type_info) __asm__("typeart2_get_type");

/*
 * For a result of typeart_get_type: the base's address and type, its elements from the one that contains the address
 * on, and the offset in that element.
 *
 *   &cells[1].flux[0]  `cells`, cell, 4; offset 16
 */
typeart_status typeart_get_containing_type(typeart_type_info type_info, typeart_base_type_info *containing_type,
                                           size_t *byte_offset) __asm__("typeart2_get_containing_type");

/*
 * The member at `offset` in a record that starts at `base_addr`, one level down: where the member starts, its elements
 * from that offset on, and the offset in the element, which is 0 unless that is a record too.
 *
 *   &cells[1], 20  `cells[1].flux`, TYPEART_FLOAT_32, 1; offset 0
 */
typeart_status typeart_get_subtype(const typeart_struct_layout *container_layout, const void *base_addr, size_t offset,
                                   typeart_base_type_info *subtype_info, size_t *subtype_byte_offset)
    __asm__("typeart2_get_subtype");

/* Fails with TYPEART_WRONG_KIND for a reserved id, and with TYPEART_INVALID_ID for one that no type has. */
typeart_status typeart_resolve_type_id(int type_id, typeart_struct_layout *struct_layout)
    __asm__("typeart2_resolve_type_id");

/* A code address at the place that allocated or declared the memory at `addr`. */
typeart_status typeart_get_return_address(const void *addr, const void **return_addr);

/* The place of such a code address, as three strings for the caller to free. Runs llvm-symbolizer or addr2line. */
typeart_status typeart_get_source_location(const void *addr, char **file, char **function, char **line)
    __asm__("typeart2_get_source_location");

/* An id that no type has gives "typeart_unknown_struct" and 0. */
const char *typeart_get_type_name(int type_id) __asm__("typeart2_get_type_name");
size_t typeart_get_type_size(int type_id) __asm__("typeart2_get_type_size");

/* These two look only at the number: below TYPEART_NUM_RESERVED_IDS, or not. */
bool typeart_is_reserved_type(int type_id);
bool typeart_is_struct_type(int type_id);

bool typeart_is_valid_type(int type_id) __asm__("typeart2_is_valid_type");
bool typeart_is_builtin_type(int type_id) __asm__("typeart2_is_builtin_type");
bool typeart_is_userdefined_type(int type_id) __asm__("typeart2_is_userdefined_type"); /* also a union */
bool typeart_is_union(int type_id) __asm__("typeart2_is_union");
bool typeart_is_vector_type(int type_id) __asm__("typeart2_is_vector_type");

/* Of typeart-rs. */
const char *typeart_get_project_version(void);
const char *typeart_get_git_revision(void);
const char *typeart_get_llvm_version(void);

#ifdef __cplusplus
}
#endif

#endif
