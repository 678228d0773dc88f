/* Strided views of arrays. This is plain C: the plugin makes the accesses checked, and as fast as hand-written ones. */
#ifndef STRIDED_H
#define STRIDED_H

#include <stdarg.h>

/* Defines `struct NAME`, and `*NAME_at(view, i, j, ...)`, which takes an `int` for each dimension. */
#define STRIDED(NAME, ELEMENT, RANK)                               \
  struct NAME {                                                    \
    ELEMENT *data;                                                 \
    long shape[RANK];                                              \
    long strides[RANK];                                            \
  };                                                               \
  static inline ELEMENT *NAME##_at(struct NAME view, ...) {        \
    va_list indices;                                               \
    va_start(indices, view);                                       \
    ELEMENT *element = view.data;                                  \
    for (int axis = 0; axis < RANK; axis++)                        \
      element += va_arg(indices, int) * view.strides[axis];        \
    va_end(indices);                                               \
    return element;                                                \
  }

#endif
