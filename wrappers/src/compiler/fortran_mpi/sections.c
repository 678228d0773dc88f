// Array sections as the buffers of non-blocking calls. A copy would be gone before MPI has used it, so the section is
// described by a datatype instead.
#include <stdio.h>

enum { MAX_RANK = 15 };

// Flang's CFI_cdesc_t.
struct descriptor {
  void *base;
  long element_bytes;
  int version;
  unsigned char rank, type, attribute, extra;
  struct {
    long lower_bound, extent, stride;
  } dimensions[];
};

// A count and its datatype, as MPI is given them.
struct items {
  long count;
  MPI_Fint datatype;
  int is_ours;
};

// Whether the count covers the buffer, or more such blocks follow the first.
enum repetition { ONCE, REPEATED };

__attribute__((unused)) static void *base_of(const struct descriptor *array) { return array->base; }

__attribute__((unused)) static int is_strided(const struct descriptor *array) {
  long dense = array->element_bytes;
  int has_gaps = 0;
  for (int i = 0; i < array->rank; dense *= array->dimensions[i++].extent)
    has_gaps |= array->dimensions[i].extent > 1 && array->dimensions[i].stride != dense;
  return has_gaps && dense != 0;
}

static void refuse(const char *call, const char *buffer) {
  fprintf(stderr, "typeart: %s cannot take this array section as `%s`: pass a contiguous array\n", call, buffer);
  PMPI_Abort(MPI_COMM_WORLD, MPI_ERR_BUFFER);
}

__attribute__((unused)) static void require_contiguous(const struct descriptor *array, const char *call, const char *buffer) {
  if (is_strided(array))
    refuse(call, buffer);
}

// The section as loops around one item, the innermost first. `items` is how many one step of a loop holds.
struct loop {
  long steps, stride, items;
};

// Returns the outermost loop, or null if items of this extent would straddle the gaps.
static struct loop *as_loops(const struct descriptor *array, long extent, struct loop *loop) {
  long dense = array->element_bytes;
  int i = 0;
  for (; array->dimensions[i].extent == 1 || array->dimensions[i].stride == dense; i++)
    dense *= array->dimensions[i].extent;
  if (extent <= 0 || dense % extent != 0)
    return 0;
  *loop = (struct loop){dense / extent, extent, 1};
  for (; i < array->rank; i++) {
    long steps = array->dimensions[i].extent, stride = array->dimensions[i].stride;
    if (steps == 1)
      continue;
    if (loop->steps == 1)
      loop->steps = steps, loop->stride = stride;
    else if (stride == loop->steps * loop->stride)
      loop->steps *= steps;
    else
      loop[1] = (struct loop){steps, stride, loop->steps * loop->items}, loop++;
  }
  return loop;
}

// The first `count` items of `loop`: whole steps, and perhaps the beginning of one more.
static MPI_Datatype first_items(const struct loop *loop, long count, MPI_Datatype item) {
  MPI_Datatype parts[2], both;
  MPI_Datatype step = loop->items == 1 ? item : first_items(loop - 1, loop->items, item);
  PMPI_Type_create_hvector(count / loop->items, 1, loop->stride, step, &parts[0]);
  if (step != item)
    PMPI_Type_free(&step);
  if (count % loop->items == 0)
    return parts[0];
  parts[1] = first_items(loop - 1, count % loop->items, item);
  PMPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, count / loop->items * loop->stride}, parts, &both);
  PMPI_Type_free(&parts[0]);
  PMPI_Type_free(&parts[1]);
  return both;
}

__attribute__((unused)) static struct items describe(const struct descriptor *array, long count, MPI_Fint *datatype,
                                                     enum repetition repetition, const char *call, const char *buffer) {
  MPI_Datatype item = MPI_Type_f2c(*datatype);
  if (!is_strided(array) || count <= 0 || item == MPI_DATATYPE_NULL)
    return (struct items){count, *datatype, 0};
  MPI_Aint lower_bound, extent;
  PMPI_Type_get_extent(item, &lower_bound, &extent);
  struct loop loops[MAX_RANK + 1], *outermost = as_loops(array, extent, loops);
  if (!outermost || (repetition == REPEATED && count % outermost->items != 0))
    refuse(call, buffer);
  MPI_Datatype section = first_items(outermost, count, item);
  if (repetition == REPEATED) {
    MPI_Datatype block = section;
    PMPI_Type_create_resized(block, 0, count / outermost->items * outermost->stride, &section);
    PMPI_Type_free(&block);
  }
  PMPI_Type_commit(&section);
  return (struct items){1, MPI_Type_c2f(section), 1};
}

// MPI keeps a datatype for as long as an operation uses it.
__attribute__((unused)) static void release(struct items items) {
  MPI_Datatype section = MPI_Type_f2c(items.datatype);
  if (items.is_ours)
    PMPI_Type_free(&section);
}

