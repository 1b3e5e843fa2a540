/* NVML comes with every driver, but not with every toolkit, so its few prototypes are here.
 * Each function returns 0 for success. Nothing is ever set through it. */
#include <dlfcn.h>

#include "core/cuda/gpu.h"

void bb_nvml_describe(bb_device *device)
{
    bb_device_info *info = &device->info;
    void *library = *info->driver_version ? NULL : dlopen("libnvidia-ml.so.1", RTLD_NOW);
    if (!library)
        return;
    int (*start)(void) = dlsym(library, "nvmlInit_v2");
    int (*stop)(void) = dlsym(library, "nvmlShutdown");
    int (*get_version)(char *, unsigned) = dlsym(library, "nvmlSystemGetDriverVersion");
    int (*find)(const char *, void **) = dlsym(library, "nvmlDeviceGetHandleByUUID");
    int (*get_limit)(void *, unsigned *) = dlsym(library, "nvmlDeviceGetEnforcedPowerLimit");
    if (!start || !stop || !get_version || !find || !get_limit || start() != 0)
        return;
    if (get_version(info->driver_version, sizeof info->driver_version) != 0)
        *info->driver_version = '\0';
    void *card;
    unsigned milliwatts;
    if (find(info->uuid, &card) == 0 && get_limit(card, &milliwatts) == 0)
        info->power_limit_w = milliwatts / 1000.0;
    stop();
}
