int is_even(long number);
int is_odd(long number) { return number == 0 ? 0 : is_even(number - 1); }
