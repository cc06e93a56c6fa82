#include <cupti.h>
int main(void) { uint32_t v; return cuptiGetVersion(&v); }
