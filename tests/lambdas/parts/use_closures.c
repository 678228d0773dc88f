#include <malloc.h>
#include <stdio.h>

void *chain(int links);
int length(void *chain);
void drop(int links);

int main(void) {
  void *three = chain(3);
  int first = length(three);
  drop(1000000);
  printf("%d %d, and %zu MB in use\n", first, length(three), mallinfo2().uordblks / 10000000 * 10);
}
