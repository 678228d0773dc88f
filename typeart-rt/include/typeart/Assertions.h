/*
 * TYPEART_ASSERT_TYPE(pointer, type, count);
 *
 * States that `pointer` points to at least `count` objects of `type`. If tracked memory says otherwise, that is a
 * finding at this line, and the program goes on. Each argument is evaluated once.
 *
 * Under a compiler other than typeart-rs's it does nothing, and needs no library.
 */
#ifndef TYPEART_ASSERTIONS_H
#define TYPEART_ASSERTIONS_H

#include <stddef.h>

/* The compiler knows this function by its name, and reads the type off the second argument. */
static __inline__ void typeart_assert_type_(const volatile void *pointer, void *type, size_t count) {
  (void)pointer;
  (void)type;
  (void)count;
}

#define TYPEART_ASSERT_TYPE(pointer, type, count)                                  \
  do {                                                                             \
    __typeof__(type) *typeart_witness_ = 0;                                        \
    typeart_assert_type_((pointer), (void *)&typeart_witness_, (size_t)(count));   \
  } while (0)

#endif
