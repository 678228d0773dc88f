// Prints each expression with its exact value.
int printf(const char *, ...);

#define I(...) printf("%s = %lld\n", #__VA_ARGS__, (long long)(__VA_ARGS__))
#define R(...) printf("%s = %La\n", #__VA_ARGS__, (long double)(__VA_ARGS__))
#define S(...) printf("%s = %s\n", #__VA_ARGS__, (__VA_ARGS__))
#define C(...) ({ _Complex long double z_ = (__VA_ARGS__); printf("%s = %La %La\n", #__VA_ARGS__, __real z_, __imag z_); })
#define BYTES(object) show_bytes(#object, &(object), sizeof(object))

// Hides a constant from the front end and the optimiser.
#define V(value) ({ volatile __typeof__(value) v_ = (value); v_; })

static __attribute__((unused)) void show_bytes(const char *name, const volatile void *object, unsigned long size) {
  unsigned long i;
  printf("%s =", name);
  for (i = 0; i < size; i++) printf(" %02x", ((const volatile unsigned char *)object)[i]);
  printf("\n");
}
