#include <cstdlib>

inline void *make_samples(int count) { return static_cast<float *>(std::calloc(count, sizeof(float))); }
