#include <nvrtc.h>
size_t ir_bytes(nvrtcProgram program) {
  size_t n = 0;
  nvrtcGetNVVMSize(program, &n);
  return n;
}
