#include <stdlib.h>

void MPI_Probe(const void *buffer, int line);
#define APART __attribute__((noipa))

struct cell { int id; double mass; };
struct packet { long length; float payload[]; };
struct mesh { struct cell *cells; float **rows; void *scratch; };

long totals[3];
static const short table[2] = {1, 2};
static double *halo;
float *stale;

APART static void relay(void *buffer, int line) {
  MPI_Probe(buffer, line);
  __asm__("");
}

APART static void jump(double *buffer, int line) { MPI_Probe(buffer, line); }

APART static void on_stack(int length) {
  struct cell cells[2];
  double line[length];
  static int counts[4];
  MPI_Probe(&cells[1].mass, __LINE__); // is: stack cells, 32 bytes, struct cell[2]
  relay(line, __LINE__); // is: stack line, 40 bytes, double[5]
  jump(line, __LINE__); // is: stack line, 40 bytes, double[5]
  relay(counts + 1, __LINE__); // is: global counts, 16 bytes, int[4]
  relay(totals, __LINE__); // is: global totals, 24 bytes, long[3]
  relay((void *)table, __LINE__); // is: global constant table, 4 bytes, short[2]
  MPI_Probe("text", __LINE__); // is: unknown
  __asm__("");
}

APART static void on_heap(struct mesh *mesh, int i) {
  MPI_Probe(mesh->cells, __LINE__); // is: heap mesh.cells, 64 bytes, struct cell...
  relay(&mesh->cells[i], __LINE__); // is: heap mesh.cells, 64 bytes, struct cell...
  relay(mesh->rows[1] + 1, __LINE__); // is: heap mesh.rows, 12 bytes, float...
  relay(halo + 2, __LINE__); // is: heap halo, 48 bytes, double...

  int *earlier = mesh->scratch;
  relay(earlier, __LINE__); // is: heap earlier, 64 bytes, int...
  relay(mesh->scratch, __LINE__); // is: heap mesh.scratch, 64 bytes
  __asm__("" ::"r"(earlier), "r"(mesh));

  struct cell *header = malloc(64);
  relay(header + 1, __LINE__); // is: heap header, 64 bytes
  free(header);
  struct packet *packet = malloc(24);
  relay(packet->payload, __LINE__); // is: heap packet, 24 bytes, struct packet, float... at 8
  free(packet);
}

APART static void *reused(void) { return malloc(200); }

APART static void after_free(void) {
  stale = malloc(200);
  relay(stale, __LINE__); // is: heap stale, 200 bytes, float...
  free(stale);
  relay(reused(), __LINE__); // is: unknown
  __asm__("");
}

// The optimiser makes one call of the two, and gives both arrays one slot.
APART static void merged(int is_first) {
  if (is_first) {
    float first[16];
    relay(first, __LINE__); // has: float[16]
  } else {
    int second[16];
    relay(second, __LINE__); // has: int[16]
  }
}

void run(void) {
  on_stack(5);
  struct mesh mesh = {malloc(64), malloc(16), malloc(64)};
  mesh.rows[0] = malloc(12), mesh.rows[1] = malloc(12), halo = malloc(48);
  on_heap(&mesh, 3);
  after_free();
  merged(0), merged(1);
}
