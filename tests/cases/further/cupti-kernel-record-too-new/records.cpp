#include <cupti.h>
uint64_t duration(const CUpti_Activity *record) {
  const CUpti_ActivityKernel10 *k = (const CUpti_ActivityKernel10 *)record;
  return k->end - k->start;
}
