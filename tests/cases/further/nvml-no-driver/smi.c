#include <nvml.h>
int main(void) { return nvmlInit(); }
