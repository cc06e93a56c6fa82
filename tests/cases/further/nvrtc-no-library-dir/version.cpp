#include <nvrtc.h>
int main() { int a, b; return nvrtcVersion(&a, &b); }
