#include <nvml.h>
int main(void) { unsigned n; nvmlInit(); nvmlDeviceGetCount(&n); return nvmlShutdown(); }
