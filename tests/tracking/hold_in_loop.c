// A conversion inside a loop does not keep the loop from being vectorised.
// RUN: typeart-clang -O2 --typeart-route=source -Rpass=loop-vectorize -c %s
struct message {
  void *data;
};

void fill(void *buffer, int count) {
  // CHECK: hold_in_loop.c:[[@LINE+1]]:{{.*}} vectorized loop
  for (int i = 0; i < count; i++) ((double *)buffer)[i] = i;
}

void scale(struct message *message, int count) {
  // CHECK: hold_in_loop.c:[[@LINE+1]]:{{.*}} vectorized loop
  for (int i = 0; i < count; i++) {
    double *values = message->data;
    values[i] *= 2;
  }
}
