/* Reads a GPU's sensors, ECC counts and health through NVML, and never changes a setting. The NVML
 * library comes with every driver, but its header does not come with every toolkit. So this file
 * declares the few constants, types and functions that it needs. Each function returns 0 for
 * success. */
#include <dlfcn.h>
#include <stdlib.h>

#include "core/backends/cuda/state.h"

enum { CLOCK_SM = 1, TEMPERATURE_GPU = 0, FIELD_POWER_INSTANT = 186, MAX_PROCESSES = 64 };
enum { ERRORS_CORRECTED = 0, ERRORS_UNCORRECTED = 1, COUNTER_VOLATILE = 0 };

/* NVML is slow to list the GPU's processes, so their count is reused for this long. A new process
 * takes longer than this to start using the GPU. */
static const double PROCESS_COUNT_SECONDS = 0.05;

/* The layout of nvmlFieldValue_t. */
typedef struct {
    unsigned id, scope;
    long long timestamp, latency;
    int type, status;
    unsigned value, value_padding; /* NVML has a union of 8 bytes here. */
} nvml_field_value;

/* The layout of nvmlProcessInfo_t. */
typedef struct {
    unsigned pid;
    unsigned long long memory;
    unsigned gpu_instance, compute_instance;
} nvml_process_info;

#define FUNCTIONS(_)                                                                               \
    _(nvmlInit_v2, void)                                                                           \
    _(nvmlShutdown, void)                                                                          \
    _(nvmlSystemGetDriverVersion, char *, unsigned)                                                \
    _(nvmlDeviceGetHandleByUUID, const char *, void **)                                            \
    _(nvmlDeviceGetDeviceHandleFromMigDeviceHandle, void *, void **)                               \
    _(nvmlDeviceGetRemappedRows, void *, unsigned *, unsigned *, unsigned *, unsigned *)           \
    _(nvmlDeviceGetCurrPcieLinkWidth, void *, unsigned *)                                          \
    _(nvmlDeviceGetMaxPcieLinkWidth, void *, unsigned *)                                           \
    _(nvmlDeviceGetEnforcedPowerLimit, void *, unsigned *)                                         \
    _(nvmlDeviceGetClockInfo, void *, int, unsigned *)                                             \
    _(nvmlDeviceGetCurrentClocksThrottleReasons, void *, unsigned long long *)                     \
    _(nvmlDeviceGetFieldValues, void *, int, nvml_field_value *)                                   \
    _(nvmlDeviceGetPowerUsage, void *, unsigned *)                                                 \
    _(nvmlDeviceGetTemperature, void *, int, unsigned *)                                           \
    _(nvmlDeviceGetTotalEccErrors, void *, int, int, unsigned long long *)                         \
    _(nvmlDeviceGetComputeRunningProcesses_v3, void *, unsigned *, nvml_process_info *)
#define POINTER(name, ...) int (*(name))(__VA_ARGS__);

struct bb_nvml {
    FUNCTIONS(POINTER)
    bool initialized;
    /* NVML's handles for this device, and for the whole GPU, which has the sensors. They differ for
     * a MIG slice, and are NULL if NVML did not find it. */
    void *slice, *gpu;
    int other_processes;
    double counted_at;
};

/* Calls an NVML function. It is false if the call fails or the library lacks the function. */
#define SUCCEEDS(nvml, name, ...) ((nvml)->name && (nvml)->name(__VA_ARGS__) == 0)

/* Loads and initializes NVML on first use. Returns NULL if that failed, and does not try again. */
static const bb_nvml *nvml_of(bb_device *device)
{
    bb_nvml *nvml = bb_gpu_of(device)->nvml;
    if (nvml)
        return nvml->initialized ? nvml : NULL;
    nvml = calloc(1, sizeof *nvml);
    if (!nvml)
        return NULL;
    bb_gpu_of(device)->nvml = nvml;
    void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW);
    if (!library)
        return NULL;
#define LOAD(name, ...) nvml->name = dlsym(library, #name);
    FUNCTIONS(LOAD)
    if (!nvml->nvmlShutdown || !nvml->nvmlInit_v2 || nvml->nvmlInit_v2() != 0)
        return NULL;
    nvml->initialized = true;
    if (!SUCCEEDS(nvml, nvmlDeviceGetHandleByUUID, device->info.uuid, &nvml->slice))
        nvml->slice = NULL;
    if (!nvml->slice ||
        !SUCCEEDS(nvml, nvmlDeviceGetDeviceHandleFromMigDeviceHandle, nvml->slice, &nvml->gpu))
        nvml->gpu = nvml->slice;
    return nvml;
}

void bb_nvml_close(bb_nvml *nvml)
{
    if (nvml && nvml->initialized)
        nvml->nvmlShutdown();
    free(nvml);
}

void bb_nvml_describe(bb_device *device)
{
    bb_device_info *info = &device->info;
    const bb_nvml *nvml = nvml_of(device);
    if (!nvml)
        return;
    if (!SUCCEEDS(nvml, nvmlSystemGetDriverVersion, info->driver_version,
                  sizeof info->driver_version))
        *info->driver_version = '\0';
    unsigned milliwatts;
    if (nvml->gpu && SUCCEEDS(nvml, nvmlDeviceGetEnforcedPowerLimit, nvml->gpu, &milliwatts))
        info->power_limit_w = milliwatts / 1000.0;
}

/* Prefers the instantaneous power. From Ampere on, nvmlDeviceGetPowerUsage returns the mean of the
 * last second, which lags behind a change of load. */
static double read_power_w(const bb_nvml *nvml)
{
    nvml_field_value instant = {.id = FIELD_POWER_INSTANT};
    if (SUCCEEDS(nvml, nvmlDeviceGetFieldValues, nvml->gpu, 1, &instant) && instant.status == 0)
        return instant.value / 1000.0;
    unsigned milliwatts;
    if (SUCCEEDS(nvml, nvmlDeviceGetPowerUsage, nvml->gpu, &milliwatts))
        return milliwatts / 1000.0;
    return 0;
}

/* In a container, the list may have the process IDs from outside it, so ours cannot be recognized.
 * This counts the processes and subtracts one. */
static int count_other_processes(bb_nvml *nvml)
{
    if (bb_now() - nvml->counted_at < PROCESS_COUNT_SECONDS)
        return nvml->other_processes;
    nvml_process_info processes[MAX_PROCESSES];
    unsigned count = MAX_PROCESSES;
    if (!SUCCEEDS(nvml, nvmlDeviceGetComputeRunningProcesses_v3, nvml->slice, &count, processes))
        count = 0;
    nvml->counted_at = bb_now();
    nvml->other_processes = (int)bb_max(0, (int64_t)count - 1);
    return nvml->other_processes;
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
    reading.power_w = read_power_w(nvml);
    reading.other_processes = count_other_processes(bb_gpu_of(device)->nvml);
    return reading;
}

bool bb_nvml_count_ecc_errors(bb_device *device, uint64_t counts[2])
{
    const bb_nvml *nvml = nvml_of(device);
    if (!nvml || !nvml->gpu)
        return false;
    for (int kind = ERRORS_CORRECTED; kind <= ERRORS_UNCORRECTED; kind++) {
        unsigned long long count;
        if (!SUCCEEDS(nvml, nvmlDeviceGetTotalEccErrors, nvml->gpu, kind, COUNTER_VOLATILE, &count))
            return false;
        counts[kind] = count;
    }
    return true;
}

bb_health bb_nvml_read_health(bb_device *device)
{
    bb_health health = {0};
    const bb_nvml *nvml = nvml_of(device);
    if (!nvml || !nvml->gpu)
        return health;
    unsigned corrected, uncorrected, is_pending, has_failed;
    if (SUCCEEDS(nvml, nvmlDeviceGetRemappedRows, nvml->gpu, &corrected, &uncorrected, &is_pending,
                 &has_failed))
        health = (bb_health){true, is_pending, has_failed, corrected + uncorrected};
    /* A GPU that shares the host's memory does not get its data over PCIe. */
    if (device->info.shares_host_memory)
        return health;
    unsigned width, max_width;
    if (SUCCEEDS(nvml, nvmlDeviceGetCurrPcieLinkWidth, nvml->gpu, &width) &&
        SUCCEEDS(nvml, nvmlDeviceGetMaxPcieLinkWidth, nvml->gpu, &max_width)) {
        health.pcie_width = width;
        health.pcie_max_width = max_width;
    }
    return health;
}
