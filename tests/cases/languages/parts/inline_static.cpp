#include "inline_static.h"

int *history_elsewhere() { return history(); }
