// Prints a C file of random function signatures: `signatures SEED COUNT`.
//
// Compiled with -DCALLEES, the file defines the functions, which check every scalar that they get. Otherwise it has
// `main`, which calls them and checks every scalar that comes back.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_MEMBERS = 4, MOST_ARGUMENTS = 12, RECORDS = 60, PATH = 256 };

enum kind { INTEGER, REAL, COMPLEX, POINTER, VECTOR, STRUCT, UNION };

struct member {
  const struct type *type;
  int length; // of an array, or 0
  int bits;   // of a bit-field, or 0
};

struct type {
  char name[32];
  enum kind kind;
  int promotes; // it cannot be read with va_arg
  int scalars;
  int count;
  struct member members[MOST_MEMBERS];
};

static const struct type basic[] = {
    {"char", INTEGER, 1},          {"unsigned char", INTEGER, 1}, {"short", INTEGER, 1},
    {"unsigned short", INTEGER, 1}, {"int", INTEGER},              {"unsigned", INTEGER},
    {"long", INTEGER},             {"_Bool", INTEGER, 1},         {"__int128", INTEGER},
    {"float", REAL, 1},            {"float", REAL, 1},            {"float", REAL, 1},
    {"double", REAL},              {"double", REAL},              {"long double", REAL},
    {"_Complex float", COMPLEX},   {"_Complex double", COMPLEX},  {"_Complex long double", COMPLEX},
    {"_Complex int", COMPLEX},     {"char *", POINTER},           {"two_floats", VECTOR},
    {"four_floats", VECTOR},
};
enum { BASIC = sizeof basic / sizeof *basic, BIT_FIELD_TYPES = 7 };

static struct type records[RECORDS];
static unsigned long state;

static int below(int bound) {
  state = state * 6364136223846793005 + 1442695040888963407;
  return (state >> 33) % bound;
}

// Mostly small ones, since those travel in registers.
static const struct type *member_type(int known_records) {
  const struct type *record = known_records && !below(4) ? &records[below(known_records)] : NULL;
  return record && record->scalars <= 6 ? record : &basic[below(BASIC)];
}

static void define_record(int index) {
  struct type *record = &records[index];
  record->kind = below(4) ? STRUCT : UNION;
  record->count = 1 + below(1 + below(MOST_MEMBERS));
  sprintf(record->name, "%s r%d", record->kind == STRUCT ? "struct" : "union", index);
  printf("%s {", record->name);
  int has_bit_field = 0;
  for (int i = 0; i < record->count; i++) {
    struct member *member = &record->members[i];
    member->bits = below(8) ? 0 : 1 + below(8);
    member->length = member->bits || below(5) ? 0 : 1 + below(3);
    member->type = member->bits ? &basic[below(BIT_FIELD_TYPES)] : member_type(index);
    record->scalars += (member->type->scalars ? member->type->scalars : 1) * (member->length ? member->length : 1);
    has_bit_field |= member->bits;
    printf(" %s m%d", member->type->name, i);
    if (member->bits || member->length)
      printf(member->bits ? " : %d" : "[%d]", member->bits + member->length);
    printf(";");
  }
  printf(" }%s;\n", !has_bit_field && !below(12) ? " __attribute__((packed))" : "");
}

// Prints `ACTION(scalar, value);` for each scalar in an object. The values follow from `seed` alone.
static void each_scalar(const char *action, const char *path, const struct type *type, int bits, unsigned *seed) {
  char inner[PATH];
  *seed = *seed * 1103515245 + 12345;
  int number = (int)(*seed >> 8) - (1 << 23);
  switch (type->kind) {
  case INTEGER:
    if (bits)
      printf("  %s(%s, %d);\n", action, path, strstr(type->name, "unsigned") ? number & ((1 << bits) - 1) : number >> (24 - bits));
    else
      printf("  %s(%s, (%s)(%d * ((__int128)0x1234567 << 70 | 0x123456789)));\n", action, path, type->name, number);
    return;
  case REAL:
    printf("  %s(%s, (%s)(%d / 7.0L));\n", action, path, type->name, number);
    return;
  case COMPLEX:
    printf("  %s(__real__ %s, %d); %s(__imag__ %s, %d);\n", action, path, number, action, path, number / 3);
    return;
  case POINTER:
    printf("  %s(%s, (char *)%ldL);\n", action, path, number * 0x10001L);
    return;
  case VECTOR:
    for (int lane = 0; lane < (type->name[0] == 't' ? 2 : 4); lane++)
      printf("  %s(%s[%d], %d);\n", action, path, lane, number / (lane + 1));
    return;
  case STRUCT:
  case UNION:
    for (int i = 0; i < type->count; i++) {
      const struct member *member = &type->members[i];
      if (type->kind == UNION && i != abs(number) % type->count)
        continue;
      for (int element = 0; element < (member->length ? member->length : 1); element++) {
        snprintf(inner, PATH, member->length ? "%s.m%d[%d]" : "%s.m%d", path, i, element);
        each_scalar(action, inner, member->type, member->bits, seed);
      }
    }
  }
}

struct signature {
  int index, count, fixed;
  // The last is the result's.
  const struct type *types[MOST_ARGUMENTS + 1];
};

static void each_scalar_of(const char *action, const struct signature *function, int position) {
  char name[PATH];
  unsigned seed = function->index * 100 + position;
  sprintf(name, "a%d", position);
  each_scalar(action, name, function->types[position], 0, &seed);
}

static void print_head(const struct signature *function) {
  printf("%s f%d(", function->types[function->count]->name, function->index);
  for (int i = 0; i < function->fixed; i++)
    printf("%s%s a%d", i ? ", " : "", function->types[i]->name, i);
  printf(function->fixed < function->count ? ", ...)" : ")");
}

static void print_callee(const struct signature *function) {
  print_head(function);
  printf(" {\n");
  if (function->fixed < function->count) {
    printf("  va_list list; va_start(list, a%d);\n", function->fixed - 1);
    for (int i = function->fixed; i < function->count; i++)
      printf("  %s a%d = va_arg(list, %s);\n", function->types[i]->name, i, function->types[i]->name);
    printf("  va_end(list);\n");
  }
  for (int i = 0; i < function->count; i++)
    each_scalar_of("EXPECT", function, i);
  printf("  %s a%d = {0};\n", function->types[function->count]->name, function->count);
  each_scalar_of("SET", function, function->count);
  printf("  return a%d;\n}\n", function->count);
}

static void print_caller(const struct signature *function) {
  print_head(function);
  printf(";\nstatic void call%d(void) {\n", function->index);
  for (int i = 0; i < function->count; i++) {
    printf("  %s a%d = {0};\n", function->types[i]->name, i);
    each_scalar_of("SET", function, i);
  }
  printf("  %s a%d = f%d(a0", function->types[function->count]->name, function->count, function->index);
  for (int i = 1; i < function->count; i++)
    printf(", a%d", i);
  printf(");\n");
  each_scalar_of("EXPECT", function, function->count);
  printf("}\n");
}

static void define_function(int index) {
  struct signature function = {index, 1 + below(MOST_ARGUMENTS)};
  function.fixed = below(3) ? function.count : 1 + below(function.count);
  for (int i = 0; i <= function.count; i++) {
    int needs_promoted = function.fixed < function.count && i >= function.fixed - 1 && i < function.count;
    do
      function.types[i] = below(2) ? &records[below(RECORDS)] : &basic[below(BASIC)];
    while (needs_promoted && function.types[i]->promotes);
  }
  printf("#ifdef CALLEES\n");
  print_callee(&function);
  printf("#else\n");
  print_caller(&function);
  printf("#endif\n");
}

int main(int argc, char **argv) {
  if (argc != 3)
    return 2;
  state = atol(argv[1]);
  int count = atoi(argv[2]);
  puts("#include <stdarg.h>\n#include <stdio.h>\n"
       "typedef float two_floats __attribute__((vector_size(8)));\n"
       "typedef float four_floats __attribute__((vector_size(16)));\n"
       "void wrong(const char *function, const char *scalar);\n"
       "#define SET(scalar, value) scalar = value\n"
       "#define EXPECT(scalar, value) if (scalar != value) wrong(__func__, #scalar)");
  for (int i = 0; i < RECORDS; i++)
    define_record(i);
  for (int i = 0; i < count; i++)
    define_function(i);
  puts("#ifndef CALLEES\nstatic int faults;\n"
       "void wrong(const char *function, const char *scalar) { faults++; printf(\"%s: %s\\n\", function, scalar); }\n"
       "int main(void) {");
  for (int i = 0; i < count; i++)
    printf("  call%d();\n", i);
  printf("  printf(\"%d calls, %%d faults\\n\", faults);\n  return faults != 0;\n}\n#endif\n", count);
}
