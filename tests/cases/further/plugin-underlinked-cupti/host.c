#include <dlfcn.h>
#include <stdio.h>
int main(void) {
  if (dlopen("./libtracer.so", RTLD_NOW)) return 0;
  fprintf(stderr, "cannot load the tracer: %s\n", dlerror());
  return 1;
}
