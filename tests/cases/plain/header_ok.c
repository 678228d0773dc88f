// built: plain
#include "../storage/header_as_large_as_a_number_ok.c"
