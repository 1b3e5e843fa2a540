/* NVML comes with every driver, but not with every toolkit, so its few prototypes are here.
 * Each function returns 0 for success. Nothing is ever set through it. */
#include <dlfcn.h>
#include <stdlib.h>

#include "core/backends/cuda/state.h"

enum { CLOCK_SM = 1, TEMPERATURE_GPU = 0, FIELD_POWER_INSTANT = 186, MAX_PROCESSES = 64 };
enum { ERRORS_CORRECTED = 0, ERRORS_UNCORRECTED = 1, COUNTER_VOLATILE = 0 };

typedef struct {
    unsigned id, scope;
    long long timestamp, latency;
    int type, status;
    unsigned value, rest; /* a union of eight bytes */
} field;

typedef struct {
    unsigned pid;
    unsigned long long memory;
    unsigned gpu_instance, compute_instance;
} process;

#define FUNCTIONS(_)                                                                               \
    _(nvmlInit_v2, void)                                                                           \
    _(nvmlShutdown, void)                                                                          \
    _(nvmlSystemGetDriverVersion, char *, unsigned)                                                \
    _(nvmlDeviceGetHandleByUUID, const char *, void **)                                            \
    _(nvmlDeviceGetEnforcedPowerLimit, void *, unsigned *)                                         \
    _(nvmlDeviceGetClockInfo, void *, int, unsigned *)                                             \
    _(nvmlDeviceGetCurrentClocksThrottleReasons, void *, unsigned long long *)                     \
    _(nvmlDeviceGetFieldValues, void *, int, field *)                                              \
    _(nvmlDeviceGetPowerUsage, void *, unsigned *)                                                 \
    _(nvmlDeviceGetTemperature, void *, int, unsigned *)                                           \
    _(nvmlDeviceGetTotalEccErrors, void *, int, int, unsigned long long *)                         \
    _(nvmlDeviceGetComputeRunningProcesses_v3, void *, unsigned *, process *)
#define POINTER(name, ...) int (*(name))(__VA_ARGS__);

struct bb_nvml {
    FUNCTIONS(POINTER)
    bool started;
    void *gpu; /* NULL if NVML does not know it */
};

#define SUCCEEDS(nvml, name, ...) ((nvml)->name && (nvml)->name(__VA_ARGS__) == 0)

/* NULL if NVML will not start. */
static const bb_nvml *nvml_of(bb_device *device)
{
    bb_nvml *nvml = bb_gpu_of(device)->nvml;
    if (nvml)
        return nvml->started ? nvml : NULL;
    nvml = bb_gpu_of(device)->nvml = calloc(1, sizeof *nvml);
    void *library = nvml ? dlopen("libnvidia-ml.so.1", RTLD_NOW) : NULL;
    if (!library)
        return NULL;
#define LOAD(name, ...) nvml->name = dlsym(library, #name);
    FUNCTIONS(LOAD)
    nvml->started = nvml->nvmlShutdown && nvml->nvmlInit_v2 && nvml->nvmlInit_v2() == 0;
    if (!nvml->started)
        return NULL;
    if (!SUCCEEDS(nvml, nvmlDeviceGetHandleByUUID, device->info.uuid, &nvml->gpu))
        nvml->gpu = NULL;
    return nvml;
}

void bb_nvml_close(bb_nvml *nvml)
{
    if (nvml && nvml->started)
        nvml->nvmlShutdown();
    free(nvml);
}

void bb_nvml_describe(bb_device *device)
{
    bb_device_info *info = &device->info;
    const bb_nvml *nvml = *info->driver_version ? NULL : nvml_of(device);
    if (!nvml)
        return;
    if (!SUCCEEDS(nvml, nvmlSystemGetDriverVersion, info->driver_version,
                  sizeof info->driver_version))
        *info->driver_version = '\0';
    unsigned milliwatts;
    if (nvml->gpu && SUCCEEDS(nvml, nvmlDeviceGetEnforcedPowerLimit, nvml->gpu, &milliwatts))
        info->power_limit_w = milliwatts / 1000.0;
}

/* From Ampere on, the plain reading is the mean of the last second, and lags behind a load. */
static double watts(const bb_nvml *nvml)
{
    field instant = {.id = FIELD_POWER_INSTANT};
    if (SUCCEEDS(nvml, nvmlDeviceGetFieldValues, nvml->gpu, 1, &instant) && instant.status == 0)
        return instant.value / 1000.0;
    unsigned plain;
    return SUCCEEDS(nvml, nvmlDeviceGetPowerUsage, nvml->gpu, &plain) ? plain / 1000.0 : 0;
}

bb_telemetry bb_nvml_read_telemetry(bb_device *device)
{
    bb_telemetry reading = {0};
    const bb_nvml *nvml = nvml_of(device);
    if (!nvml || !nvml->gpu)
        return reading;
    unsigned number;
    unsigned long long reasons;
    if (SUCCEEDS(nvml, nvmlDeviceGetClockInfo, nvml->gpu, CLOCK_SM, &number))
        reading.clock_mhz = number;
    if (SUCCEEDS(nvml, nvmlDeviceGetTemperature, nvml->gpu, TEMPERATURE_GPU, &number))
        reading.temperature_c = number;
    reading.knows_throttle =
        SUCCEEDS(nvml, nvmlDeviceGetCurrentClocksThrottleReasons, nvml->gpu, &reasons);
    reading.throttle = reading.knows_throttle ? reasons : 0;
    reading.power_w = watts(nvml);
    /* In a container the list may have the host's numbers, so it is only counted. */
    process processes[MAX_PROCESSES];
    number = MAX_PROCESSES;
    if (SUCCEEDS(nvml, nvmlDeviceGetComputeRunningProcesses_v3, nvml->gpu, &number, processes))
        reading.other_processes = (int)bb_max(0, (int64_t)number - 1);
    return reading;
}

bool bb_nvml_count_ecc_errors(bb_device *device, uint64_t counts[2])
{
    const bb_nvml *nvml = nvml_of(device);
    for (int kind = ERRORS_CORRECTED; kind <= ERRORS_UNCORRECTED; kind++) {
        unsigned long long count;
        if (!nvml || !nvml->gpu ||
            !SUCCEEDS(nvml, nvmlDeviceGetTotalEccErrors, nvml->gpu, kind, COUNTER_VOLATILE, &count))
            return false;
        counts[kind] = count;
    }
    return true;
}
