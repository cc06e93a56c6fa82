#include <cuda.h>
int release(void *handle) {
  CUgreenCtx ctx = handle;
  return cuGreenCtxDestroy(ctx);
}
