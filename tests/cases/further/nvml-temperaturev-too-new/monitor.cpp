#include <nvml.h>
int celsius(nvmlDevice_t device) {
  nvmlTemperature_t t{};
  t.version = nvmlTemperature_v1;
  nvmlDeviceGetTemperatureV(device, &t);
  return t.temperature;
}
