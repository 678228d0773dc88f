// Each wrapper jumps through a pointer to the real function, so it passes on any arguments and the return address.
#define _GNU_SOURCE
#include <dlfcn.h>

typedef void (*Function)(void);

static void redirect(const char *name, Function *pointer) {
  void (*checker)(const char *, Function *) = dlsym(RTLD_DEFAULT, "__typeart_redirect_gpu_function");
  if (checker)
    checker(name, pointer);
  else
    dlerror();
}

#ifdef __x86_64__
#define JUMP(pointer) "jmp *" pointer "(%rip)"
#else
#define JUMP(pointer) "adrp x16, " pointer "\nldr x16, [x16, :lo12:" pointer "]\nbr x16"
#endif

// The reference is weak, since the name may have been that of a static function.
#define WRAP(name)                                                                                                     \
  __attribute__((weak)) void __real_##name(void);                                                                      \
  __attribute__((visibility("hidden"), used)) Function __typeart_to_##name = __real_##name;                            \
  __attribute__((visibility("hidden"), naked)) void __wrap_##name(void) { __asm__(JUMP("__typeart_to_" #name)); }      \
  __attribute__((constructor(101))) static void redirect_##name(void) { redirect(#name, &__typeart_to_##name); }

