void begin(cudaTimer_t *t);
struct cudaTimer_t { cudaEvent_t start, stop; };
