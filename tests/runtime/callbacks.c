// A client that a plain compiler has built announces its own allocations, with the types of a TypeART 1.x file.
// RUN: %clang -g -std=c99 -Wall -Wextra -pedantic -Werror -I%prefix/include/typeart %s -o client \
// RUN:   -L%prefix/lib -Wl,-rpath,%prefix/lib -ltypeartRuntime
// RUN: TYPEART_TYPE_FILE=%S/../../layout/tests/samples/typeart-1.9.yaml ./client
#include "parts/show.h"
#include <CallbackInterface.h>
#include <errno.h>
#include <limits.h>
#include <stdint.h>

struct cell {
  int tag;
  double mass;
  float flux[2];
};
struct grid {
  char name[3];
  struct cell cells[2];
  struct grid *next;
};
enum { CELL = 256, GRID = 257, VECTOR = 258 };

static void members(void) {
  static struct grid grids[4];
  __typeart_alloc_global(grids, GRID, 4);
  SHOW(&grids[1]);                    // CHECK: &grids[1]: struct.grid x 3;
  SHOW(&grids[1].name[1]);            // CHECK-NEXT: int8 x 2;
  SHOW(&grids[1].cells[1]);           // CHECK-NEXT: struct.cell x 1;
  SHOW(&grids[3].cells[1].flux[1]);   // CHECK-NEXT: float x 1;
  SHOW(&grids[3].next);               // CHECK-NEXT: pointer x 1;
  SHOW(grids[0].name + 3);            // CHECK-NEXT: bad alignment;
  SHOW((char *)&grids[0].next + 1);   // CHECK-NEXT: bad alignment;
  SHOW(grids + 4);                    // CHECK-NEXT: unknown;

  int id;
  size_t count, offset;
  const void *base;
  REQUIRE(typeart_get_containing_type(grids[1].name + 3, &id, &count, &base, &offset) == TYPEART_OK);
  REQUIRE(id == GRID && count == 3 && base == grids && offset == 3);

  typeart_struct_layout layout;
  REQUIRE(typeart_resolve_type_addr(&grids[2], &layout) == TYPEART_OK);
  REQUIRE(layout.type_id == GRID && layout.extent == sizeof *grids && layout.num_members == 3);
  REQUIRE(layout.offsets[1] == 8 && layout.member_types[1] == CELL && layout.count[1] == 2);
  REQUIRE(typeart_get_subtype(&grids[2], 8 + 24 + 16, &layout, &id, &base, &offset, &count) == TYPEART_OK);
  REQUIRE(id == CELL && base == grids[2].cells && offset == 16 && count == 1);
  REQUIRE(typeart_get_subtype(grids, 4, &layout, &id, &base, &offset, &count) == TYPEART_BAD_ALIGNMENT);
  REQUIRE(typeart_get_subtype(grids, 57, &layout, &id, &base, &offset, &count) == TYPEART_BAD_ALIGNMENT);
  REQUIRE(typeart_get_subtype(grids, 64, &layout, &id, &base, &offset, &count) == TYPEART_BAD_OFFSET);
  REQUIRE(typeart_resolve_type_addr(&grids[0].next, &layout) == TYPEART_WRONG_KIND);
  REQUIRE(typeart_resolve_type_id(777, &layout) == TYPEART_INVALID_ID);
  REQUIRE(typeart_get_subtype(grids, 0, &layout, &id, &base, &offset, &count) == TYPEART_ERROR);
}

static void describe(int id) {
  printf("%d: %s %zu valid=%d reserved=%d builtin=%d struct=%d user=%d vector=%d\n", id, typeart_get_type_name(id),
         typeart_get_type_size(id), typeart_is_valid_type(id), typeart_is_reserved_type(id),
         typeart_is_builtin_type(id), typeart_is_struct_type(id), typeart_is_userdefined_type(id),
         typeart_is_vector_type(id));
}

static void ids(void) {
  describe(8);      // CHECK-NEXT: x86_float80 16 valid=1 reserved=1 builtin=1 struct=0 user=0 vector=0
  describe(255);    // CHECK-NEXT: typeart_unknown_struct 0 valid=0 reserved=1 builtin=0 struct=0 user=0 vector=0
  describe(CELL);   // CHECK-NEXT: struct.cell 24 valid=1 reserved=0 builtin=0 struct=1 user=1 vector=0
  describe(VECTOR); // CHECK-NEXT: vec4:float 16 valid=1 reserved=0 builtin=0 struct=1 user=0 vector=1
  describe(999);    // CHECK-NEXT: typeart_unknown_struct 0 valid=0 reserved=0 builtin=0 struct=1 user=0 vector=0
  // CHECK-NEXT: {{[0-9]+\.[0-9]+\.[0-9]+ ([0-9a-f]{10}\+?|N/A) 22\.1}}
  printf("%s %s %s\n", typeart_get_project_version(), typeart_get_git_revision(), typeart_get_llvm_version());
}

static void lifetimes(void) {
  int outer[2] = {0}, inner[3] = {0};
  __typeart_alloc_stack(outer, TYPEART_INT32, 2);
  __typeart_alloc_stack_omp(inner, TYPEART_INT32, 3);
  __typeart_leave_scope_omp(1);
  REQUIRE(is_unknown(inner) && has_type(outer, TYPEART_INT32, 2));
  __typeart_leave_scope(1);
  REQUIRE(is_unknown(outer));

  double *block = calloc(4, sizeof *block);
  const void *site;
  char *file, *function, *line;
  __typeart_alloc(block, TYPEART_DOUBLE, 4); // CHECK-NEXT: callbacks.c lifetimes [[@LINE]]
  REQUIRE(typeart_get_return_address(block + 1, &site) == TYPEART_OK);
  REQUIRE(typeart_get_source_location(site, &file, &function, &line) == TYPEART_OK);
  printf("%s %s %s\n", file, function, line);
  REQUIRE(has_type(function, TYPEART_INT8, sizeof "lifetimes"));
  __typeart_free(block);
  REQUIRE(typeart_get_return_address(block, &site) == TYPEART_UNKNOWN_ADDRESS && !site);
  REQUIRE(typeart_get_source_location(block, &file, &function, &line) == TYPEART_UNKNOWN_ADDRESS);
}

static void nonsense(void) {
  static char memory[1 << 16];
  int id;
  errno = EDOM;
  __typeart_alloc(NULL, TYPEART_INT8, 8);
  __typeart_alloc(memory, TYPEART_DOUBLE, SIZE_MAX / 4);
  __typeart_alloc((void *)(UINTPTR_MAX - 3), TYPEART_DOUBLE, 1);
  REQUIRE(is_unknown(NULL) && is_unknown(memory) && is_unknown((void *)UINTPTR_MAX));
  __typeart_alloc(memory, -1, 2);
  SHOW(memory); // CHECK-NEXT: memory: invalid id;
  __typeart_alloc(memory, TYPEART_INT8, sizeof memory);
  __typeart_alloc(memory + 8, TYPEART_FLOAT, 2);
  REQUIRE(is_unknown(memory) && has_type(memory + 8, TYPEART_FLOAT, 2));
  __typeart_free(memory + 12);
  REQUIRE(has_type(memory + 8, TYPEART_FLOAT, 2));
  REQUIRE(typeart_get_type(memory + 8, &id, NULL) == TYPEART_ERROR);
  REQUIRE(typeart_resolve_type_id(CELL, NULL) == TYPEART_ERROR);
  REQUIRE(typeart_get_subtype(NULL, 0, NULL, NULL, NULL, NULL, NULL) == TYPEART_ERROR);
  __typeart_free(memory + 8);
  __typeart_free(memory + 8);
  __typeart_free(NULL);
  __typeart_free((void *)UINTPTR_MAX);
  __typeart_leave_scope(INT_MAX);
  __typeart_leave_scope(-1);
  __typeart_alloc_omp(memory, TYPEART_INT64, 0);
  SHOW(memory); // CHECK-NEXT: memory: int64 x 0;
  REQUIRE(errno == EDOM);
}

int main(void) {
  members();
  ids();
  lifetimes();
  nonsense();
  puts("done"); // CHECK-NEXT: done
  return 0;
}
