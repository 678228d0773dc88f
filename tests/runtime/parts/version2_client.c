// Prints what TypeART 2's interface answers, without addresses or the ids of records, which are each runtime's own.
#include <CallbackInterface.h>
#include <RuntimeInterface.h>
#include <complex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct cell { int tag; double mass; float flux[2]; };
struct block { unsigned short size; struct cell cells[3]; struct block *next; };
union number { long whole; double real; };
static struct block blocks[2];

static void show(const char *title, const void *address) {
  typeart_type_info info;
  typeart_base_type_info outer;
  size_t offset;
  typeart_status status = typeart_get_type(address, &info);
  printf("%s: status %d", title, status);
  if (status == TYPEART_OK) printf(", %zu x %s", info.count, typeart_get_type_name(info.type_id));
  if (status == TYPEART_OK || status == TYPEART_BAD_ALIGNMENT) {
    const typeart_base_type_info base = info.base_type_info;
    printf(", %td into %zu x %s", (const char *)address - (const char *)base.address, base.count,
           typeart_get_type_name(base.type_id));
    if (typeart_get_containing_type(info, &outer, &offset) == TYPEART_OK) printf(", %zu left, at %zu", outer.count, offset);
  }
  puts("");
}

static void show_members(const void *record) {
  typeart_type_info info;
  typeart_struct_layout layout;
  if (typeart_get_type(record, &info) || typeart_resolve_type_id(info.type_id, &layout)) abort();
  printf("%s of %zu bytes, user's %d, union %d, vector %d:", layout.name, layout.extent,
         typeart_is_userdefined_type(info.type_id), typeart_is_union(info.type_id), typeart_is_vector_type(info.type_id));
  for (size_t i = 0; i < layout.num_members; i++)
    printf(" %s[%zu]@%zu", typeart_get_type_name(layout.member_types[i]), layout.count[i], layout.offsets[i]);
  printf("\n ");
  for (size_t offset = 0; offset <= layout.extent; offset += layout.extent > 24 ? 22 : 4) {
    typeart_base_type_info member;
    size_t rest;
    typeart_status status = typeart_get_subtype(&layout, record, offset, &member, &rest);
    if (status) printf(" %zu=!%d", offset, status);
    else printf(" %zu=%s[%zu]@%td+%zu", offset, typeart_get_type_name(member.type_id), member.count,
                (const char *)member.address - (const char *)record, rest);
  }
  puts("");
}

static void show_place(const char *title, const void *address) {
  const void *code;
  char *file, *function, *line;
  if (typeart_get_return_address(address, &code) || typeart_get_source_location(code, &file, &function, &line)) abort();
  printf("%s is from %s in %s, line %s\n", title, strrchr(file, '/') + 1, function, line);
  show("line", line);
  free(file), free(function), free(line);
}

static void show_ids(void) {
  typeart_struct_layout layout;
  for (int id = TYPEART_UNKNOWN_TYPE; id <= TYPEART_NUM_VALID_IDS; id++)
    printf("%d %s %zu %d%d%d%d;", id, typeart_get_type_name(id), typeart_get_type_size(id), typeart_is_valid_type(id),
           typeart_is_builtin_type(id), typeart_is_reserved_type(id), typeart_is_struct_type(id));
  printf("\nlayouts: %d %d\n", typeart_resolve_type_id(TYPEART_INT_32, &layout), typeart_resolve_type_id(9999, &layout));
}

int main(void) {
  unsigned counts[3];
  unsigned char bytes[5];
  _Bool flags[2];
  long double wide[2];
  double complex waves[4];
  union number number;
  struct cell *cells = malloc(5 * sizeof *cells);
  short *shorts = calloc(7, sizeof *shorts);
  show("counts", counts + 1), show("bytes", bytes), show("flags", flags), show("wide", wide), show("waves", waves + 1);
  show("shorts", shorts + 2), show("half a short", (char *)shorts + 1), show("behind", shorts + 7);
  show("cell", cells + 1), show("flux", cells[1].flux), show("padding", (char *)cells + 4);
  show("nested", &blocks[1].cells[2].mass), show("pointer", &blocks[0].next);
  show_members(cells), show_members(blocks), show_members(&number);
  show_place("cells", cells), show_place("waves", waves);
  free(cells), free(shorts);
  show("freed", cells);
  show_ids();

  char *end = strchr(getenv("PATH"), 0);
  __typeart_alloc(end - 16, TYPEART_VOID, 2);
  show("announced", end - 8);
  __typeart_free(end - 16);
  show("withdrawn", end - 8);
}
