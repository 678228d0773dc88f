// Initialisers of static and automatic objects.
// RUN: %S/parts/like-clang %clang %s
// CHECK: like Clang in {{[1-9][0-9]*}} lines
#include "parts/show.h"

struct inner { int list[3]; char name[4]; };
struct outer { struct inner inner; union { long number; char letter; }; const char *text; };
int numbers[8] = {1, [5] = 6, 7}, tentative[], later[2];
int later[2] = {8, 9};
static int twice(int x) { return 2 * x; }

#define OBJECTS(storage) do { \
    storage int grid[2][3] = {1, 2, 3, 4}, ranged[10] = {[2 ... 5] = 7, [4] = 1}, braced = {3}, sparse[100] = {[70] = 1}; \
    storage char exact[3] = "abc", padded[6] = {"ab"}, names[][3] = {"a", "bc"}; \
    storage __WCHAR_TYPE__ wide[4] = L"é€"; \
    storage struct outer named = {.letter = 'x', .inner.list[1] = 5, .inner.name = "no", .text = "text" + 1}; \
    storage struct inner patched[] = {[0].name = "abc", [0].name[1] = 'X', [1] = {{1, 2, 3}}, [1].list[0] = 9}; \
    storage struct outer updated = {.inner = (struct inner){{1, 2, 3}, "old"}, .inner.list[2] = 4}; \
    storage int *pointers[] = {numbers, &numbers[5], numbers + 8 - 2, &later[1]}, (*function)(int) = twice; \
    storage long address = (long)&numbers[1], folded = sizeof(struct outer) * 2 + (1 ? 3 : 4); \
    storage float rounded[] = {1, 0.1, 1e10 / 3}; storage _Bool truth = "text"; storage void *fixed = (void *)16; \
    BYTES(grid); BYTES(ranged); I(braced); I(sparse[70] + sparse[99]); BYTES(exact); BYTES(padded); BYTES(names); BYTES(wide); \
    BYTES(named.inner); I(named.letter); S(named.text); BYTES(patched); BYTES(updated.inner); I(*pointers[2] + *pointers[3]); \
    I(function(4)); I(address - (long)numbers); I(folded); BYTES(rounded); I(truth); I(fixed); \
  } while (0)

static int *literal = (int[]){4, 5, 6} + 1;
static struct inner *linked = &(struct inner){{7}};
static const struct inner model = {{3, 2, 1}, "m"};
static struct inner copy = model;
static const struct { struct outer outer; int : 3, bits : 4; } holder = {{{{1}, "h"}, {.letter = 'l'}, "held"}, 5};
static struct outer chosen = 1 ? holder.outer : (struct outer){};
static const char *self = (const char *)&self;

int main(void) {
  OBJECTS(static);
  OBJECTS(auto);
  I(literal[1]); I(linked->list[0]); BYTES(copy); BYTES(chosen.inner); I(chosen.letter); S(chosen.text); I(self == (char *)&self); I(tentative[0]); S(__func__);
  int n = V(1), ordered[] = {n++, n++, [3] = n++}; BYTES(ordered);
  struct outer from_value = {.inner = copy, .number = n}; BYTES(from_value.inner); I(from_value.text == 0);
  for (int i = 0; i < 2; i++) { int *fresh = (int[2]){i}; I(fresh[0] + fresh[1]); fresh[1] = 100; }
  void *own = &own; I(own == &own); I(sizeof (char[]){"four"}); I("index"[V(2)]); I(V(2)["index"]);
}
