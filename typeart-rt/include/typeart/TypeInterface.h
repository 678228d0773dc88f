/* The ids of the built-in types. Source and binary compatible with TypeART 1.9. */
#ifndef TYPEART_TYPEINTERFACE_H
#define TYPEART_TYPEINTERFACE_H

#include <stddef.h>

/*
 * These ids say nothing about signedness. Characters, bool, enums and Fortran's LOGICAL appear as the integer of their
 * size, a complex number as two reals, a 128-bit integer as two of 64 bits, and storage without a type as TYPEART_INT8.
 */
typedef enum typeart_builtin_type_t {
  TYPEART_INT8 = 0,
  TYPEART_INT16 = 1,
  TYPEART_INT32 = 2,
  TYPEART_INT64 = 3,
  TYPEART_HALF = 4,
  TYPEART_FLOAT = 5,
  TYPEART_DOUBLE = 6,
  TYPEART_FP128 = 7,     /* __float128 */
  TYPEART_X86_FP80 = 8,  /* long double on x86-64 */
  TYPEART_PPC_FP128 = 9, /* PowerPC's pair of doubles */
  TYPEART_POINTER = 10,  /* any pointer */
  TYPEART_NUM_VALID_IDS = 11,
  TYPEART_UNKNOWN_TYPE = 255,
  TYPEART_NUM_RESERVED_IDS = 256 /* the ids of records and vectors start here */
} typeart_builtin_type;

#endif
