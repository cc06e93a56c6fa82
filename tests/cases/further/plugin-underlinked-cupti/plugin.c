#include <cupti.h>
unsigned long now(void) { uint64_t t = 0; cuptiGetTimestamp(&t); return t; }
