// Preloaded, it takes locks and hard links away, as many parallel file systems do.
#include <errno.h>

int flock() { return errno = ENOLCK, -1; }
int link() { return errno = EPERM, -1; }
int linkat() { return errno = EPERM, -1; }
