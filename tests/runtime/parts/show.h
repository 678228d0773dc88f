// Prints what the runtime knows about an address.
#include <RuntimeInterface.h>
#include <stdio.h>
#include <stdlib.h>

static inline const char *status_name(typeart_status status) {
  static const char *const names[] = {"ok",         "unknown",    "bad alignment", "bad offset",
                                      "wrong kind", "invalid id", "error"};
  return names[status];
}

static inline void show(const char *label, const void *address) {
  int id;
  size_t count;
  typeart_status status = typeart_get_type(address, &id, &count);
  if (status == TYPEART_OK)
    printf("%s: %s x %zu;\n", label, typeart_get_type_name(id), count);
  else
    printf("%s: %s;\n", label, status_name(status));
}

#define SHOW(address) show(#address, (const void *)(address))

static inline int has_type(const void *address, int id, size_t count) {
  int found_id;
  size_t found_count;
  return typeart_get_type(address, &found_id, &found_count) == TYPEART_OK && found_id == id && found_count == count;
}

static inline int is_unknown(const void *address) {
  int id;
  return typeart_get_type_id(address, &id) == TYPEART_UNKNOWN_ADDRESS;
}

#define REQUIRE(condition) ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), abort()))
