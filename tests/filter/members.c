// On the source route the filter tells a struct's members apart, unless its memory is also used in another way.
// RUN: typeart-clang --typeart-route=source --typeart-call-filter --typeart-explain -c %s
void MPI_Send(const void *);

struct halo {
  int count;
  double *scratch, *edge;
};

static void exchange(const struct halo *halo) {
  halo->scratch[0] = halo->count;
  MPI_Send(halo->edge);
}

void members(void) {
  // CHECK: `scratch` filtered
  // CHECK: `edge` tracked: reaches
  // CHECK: `halo` filtered
  double scratch[4], edge[4];
  struct halo halo = {4, scratch, edge};
  exchange(&halo);
}

void punned(void) {
  // CHECK: `copied_bytewise` tracked
  // CHECK: `in_union` tracked
  double copied_bytewise, in_union;
  double *from = &copied_bytewise, *to;
  for (unsigned i = 0; i < sizeof to; i++) ((char *)&to)[i] = ((char *)&from)[i];
  MPI_Send(to);
  union {
    double *pointer;
    long number;
  } either = {&in_union};
  MPI_Send((void *)either.number);
}
