// Multiple, virtual and empty bases; lambdas, exceptions, thread-local and inline statics.
// with: parts/inline_static.cpp
#include <mpi.h>

#include "parts/inline_static.h"

#define SHARE(buffer, count, type) MPI_Bcast(buffer, count, type, 0, MPI_COMM_WORLD)

struct Tag {};
struct Body {
  virtual ~Body() {}
  int id = 0;
};
struct Charged : virtual Body {
  float charge = 0;
};
struct Massive : Tag, virtual Body {
  double mass = 0;
};
struct Ion : Charged, Massive {
  short level[3] = {};
};
// `step` lies in the tail padding of its base.
struct Timed : Body {
  float step = 0;
};

thread_local long progress[2];

static void fail() {
  float scratch[32] = {};
  SHARE(scratch, 32, MPI_FLOAT);
  throw 1;
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  Ion *ion = new Ion();
  SHARE(&ion->id, 1, MPI_INT);
  SHARE(&ion->charge, 1, MPI_FLOAT);
  SHARE(&ion->mass, 1, MPI_DOUBLE);
  SHARE(ion->level, 3, MPI_SHORT);
  SHARE(&ion->id, 1, MPI_FLOAT); // expect: buffer-type
  SHARE(&ion->mass, 1, MPI_LONG); // expect: buffer-type
  delete ion;

  Timed timed;
  SHARE(&timed.step, 1, MPI_FLOAT);
  SHARE(&timed.step, 1, MPI_INT); // expect: buffer-type

  int borrowed[2] = {};
  float copied[2] = {};
  [&borrowed, copied]() mutable {
    SHARE(borrowed, 2, MPI_FLOAT); // expect: buffer-type
    SHARE(copied, 2, MPI_FLOAT);
  }();

  try {
    fail();
  } catch (int) {
    long after[16] = {};
    SHARE(after, 16, MPI_LONG);
  }

  SHARE(progress, 2, MPI_DOUBLE); // expect: buffer-type
  SHARE(history(), 4, MPI_INT);
  SHARE(history_elsewhere(), 4, MPI_FLOAT); // expect: buffer-type
  MPI_Finalize();
}
