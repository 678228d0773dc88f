/* A library that is built without the wrappers. */
void store_put(void) {}
void store_get(void) {}
void solve_(void) {}
