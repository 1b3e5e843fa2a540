/* A GPU as a device: opening it, and allocating its memory. The backend uses the driver API,
 * because that API's structures are the same in CUDA 12 and 13. */
#include <stdlib.h>

#include "core/backends/cuda/state.h"
#include "core/base/format.h"
#include "core/base/incbin.h"
#include "core/base/thread.h"

BB_INCBIN(bb_kernels, BB_KERNELS_FILE)

static bool enter(bb_device *device, bb_error *error)
{
    return BB_DRIVER(bb_driver_of(device), error, cuCtxPushCurrent, bb_gpu_of(device)->context);
}

static void leave(bb_device *device)
{
    CUcontext popped;
    bb_driver_of(device)->cuCtxPopCurrent(&popped);
}

/* cuBLAS's manual has the values 0 and 1 for such a variable. */
static bool is_turned_on(const char *variable)
{
    const char *value = getenv(variable);
    return value && strtol(value, NULL, 10) == 1;
}

int bb_gpu_attribute(const bb_gpu *gpu, CUdevice_attribute which)
{
    int value = 0;
    gpu->driver.cuDeviceGetAttribute(&value, which, gpu->device);
    return value;
}

/* Data moves twice in each cycle of the memory's clock. The DGX Spark reports the rate of its data
 * as the clock. The other integrated GPUs report a clock that says nothing about their memory. */
static double memory_gbps(const bb_gpu *gpu, const char *capability)
{
    int transfers_per_cycle = 2;
    if (bb_gpu_attribute(gpu, CU_DEVICE_ATTRIBUTE_INTEGRATED))
        transfers_per_cycle = strcmp(capability, "12.1") == 0 ? 1 : 0;
    double gigahertz = bb_gpu_attribute(gpu, CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE) / 1e6;
    double bus_bytes = bb_gpu_attribute(gpu, CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH) / 8.0;
    return round(gigahertz * transfers_per_cycle * bus_bytes);
}

static bool read_info(const bb_gpu *gpu, bb_device_info *info, bb_error *error)
{
    const bb_driver *driver = &gpu->driver;
    CUuuid uuid;
    size_t memory;
    if (!BB_DRIVER(driver, error, cuDeviceGetName, info->model, sizeof info->model, gpu->device) ||
        !BB_DRIVER(driver, error, cuDeviceGetUuid, &uuid, gpu->device) ||
        !BB_DRIVER(driver, error, cuDeviceTotalMem, &memory, gpu->device))
        return false;
    /* Format the UUID as NVML does, because NVML finds the GPU by this string. A MIG slice has a
     * name such as "NVIDIA A100-SXM4-40GB MIG 1g.5gb". */
    bb_snprintf(info->uuid, sizeof info->uuid, strstr(info->model, " MIG ") ? "MIG" : "GPU");
    for (int i = 0; i < 16; i++) {
        bool starts_group = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
        bb_append(info->uuid, sizeof info->uuid, "%s%02x", starts_group ? "-" : "",
                  (unsigned char)uuid.bytes[i]);
    }
    int major = bb_gpu_attribute(gpu, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
    int minor = bb_gpu_attribute(gpu, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
    bb_snprintf(info->capability, sizeof info->capability, "%d.%d", major, minor);
    info->is_before_turing = 10 * major + minor < 75;
    bb_snprintf(info->cuda_version, sizeof info->cuda_version, "%d.%d", driver->version / 1000,
                driver->version % 1000 / 10);
    info->memory_bytes = (int64_t)memory;
    info->l2_bytes = bb_gpu_attribute(gpu, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE);
    info->processors = bb_gpu_attribute(gpu, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    info->max_clock_mhz = bb_gpu_attribute(gpu, CU_DEVICE_ATTRIBUTE_CLOCK_RATE) / 1e3;
    info->memory_gbps = memory_gbps(gpu, info->capability);
    info->shares_host_memory =
        bb_gpu_attribute(gpu, CU_DEVICE_ATTRIBUTE_INTEGRATED) ||
        bb_gpu_attribute(gpu, CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES);
    /* cuBLAS's manual recommends 32 MiB from Hopper on, and 4 MiB for earlier GPUs. */
    info->workspace_bytes = (int64_t)(major >= 9 ? 32 : 4) << 20;
    info->page_bytes = 2 << 20;
    /* The manual has BF16x9 for 10.0 and 10.3. A later library may add later GPUs. */
    info->may_emulate_f32 = major >= 10;
    info->environment_emulates_f32 = is_turned_on("CUBLAS_EMULATE_SINGLE_PRECISION");
    info->environment_emulates_f64 = is_turned_on("CUBLAS_EMULATE_DOUBLE_PRECISION");
    return true;
}

#define KERNEL_NAME(name, type) "bb_" #name,

/* The GPU's context must be current. */
static bool load_module(bb_gpu *gpu, const bb_device_info *info, bb_error *error)
{
    static const char *const names[] = {BB_JOBS(KERNEL_NAME)};
    const bb_driver *driver = &gpu->driver;
    CUresult result = driver->cuModuleLoadData(&gpu->module, bb_kernels);
    if (result == CUDA_ERROR_NO_BINARY_FOR_GPU)
        return bb_fail(error, BB_FAILED,
                       "this build has no code for the %s, of compute capability %s; 7.0 needs a "
                       "build with CUDA Toolkit 12, and earlier GPUs cannot be used",
                       info->model, info->capability);
    if (!bb_driver_check(driver, result, "cuModuleLoadData", error))
        return false;
    for (int job = 0; job < BB_JOB_COUNT; job++)
        if (!BB_DRIVER(driver, error, cuModuleGetFunction, &gpu->kernels[job], gpu->module,
                       names[job]))
            return false;
    if (!BB_DRIVER(driver, error, cuModuleGetFunction, &gpu->sample_clock, gpu->module,
                   "bb_sample_clock"))
        return false;
    return BB_DRIVER(driver, error, cuModuleGetFunction, &gpu->delay_kernel, gpu->module,
                     "bb_delay");
}

static bool load_kernels(bb_device *device, bb_error *error)
{
    if (!enter(device, error))
        return false;
    bool ok = load_module(bb_gpu_of(device), &device->info, error);
    leave(device);
    return ok;
}

typedef struct {
    bb_gpu *gpu;
    CUresult result;
} context_task;

static void *retain_context(void *argument)
{
    context_task *task = argument;
    bb_gpu *gpu = task->gpu;
    task->result = gpu->driver.cuDevicePrimaryCtxRetain(&gpu->context, gpu->device);
    return NULL;
}

/* Creating the CUDA context takes about as long as loading cuBLAS and NVML, so a second thread does
 * it in the meantime. */
static bool load_libraries_and_context(bb_device *device, const char *library, bb_error *error)
{
    bb_gpu *gpu = bb_gpu_of(device);
    context_task task = {gpu};
    pthread_t thread;
    bool has_thread = bb_thread_start(&thread, retain_context, &task);
    bool loaded = bb_cublas_load(&gpu->blas, library, gpu->driver.version, &device->info, error);
    bb_nvml_describe(device);
    if (has_thread)
        pthread_join(thread, NULL);
    else
        retain_context(&task);
    return loaded && bb_driver_check(&gpu->driver, task.result, "cuDevicePrimaryCtxRetain", error);
}

static bool open_device(bb_device *device, const char *library, bb_error *error)
{
    bb_gpu *gpu = device->state = calloc(1, sizeof *gpu);
    if (!gpu)
        return bb_fail(error, BB_NO_MEMORY, "out of host memory");
    const bb_driver *driver = &gpu->driver;
    int count;
    if (!bb_driver_load(&gpu->driver, error) || !BB_DRIVER(driver, error, cuDeviceGetCount, &count))
        return false;
    if (device->number >= count)
        return bb_fail(
            error, BB_FAILED,
            "there is no GPU %d: the driver shows %d, numbered from 0; see blasbench info",
            device->number, count);
    if (!BB_DRIVER(driver, error, cuDeviceGet, &gpu->device, device->number))
        return false;
    if (!read_info(gpu, &device->info, error))
        return false;
    if (!load_libraries_and_context(device, library, error))
        return false;
    return load_kernels(device, error);
}

static void close_device(bb_device *device)
{
    bb_gpu *gpu = bb_gpu_of(device);
    if (!gpu)
        return;
    bb_error ignored;
    if (gpu->context && bb_device_enter(device, &ignored)) {
        if (gpu->module)
            gpu->driver.cuModuleUnload(gpu->module);
        leave(device);
        gpu->driver.cuDevicePrimaryCtxRelease(gpu->device);
    }
    bb_nvml_close(gpu->nvml);
    free(gpu);
}

static double free_bytes(bb_device *device)
{
    size_t available = 0, total;
    bb_driver_of(device)->cuMemGetInfo(&available, &total);
    return (double)available;
}

static bool allocate(bb_device *device, size_t bytes, bool pinned, void **data, bb_error *error)
{
    const bb_driver *driver = bb_driver_of(device);
    CUresult result;
    if (pinned) {
        result = driver->cuMemHostAlloc(data, bytes, CU_MEMHOSTALLOC_DEVICEMAP);
    } else {
        CUdeviceptr address = 0;
        result = driver->cuMemAlloc(&address, bytes);
        memcpy(data, &address, sizeof *data);
    }
    if (result == CUDA_ERROR_OUT_OF_MEMORY)
        return bb_fail(error, BB_NO_MEMORY, "needs %s (%zu bytes), which device %s would not give",
                       bb_bytes_text((double)bytes).text, bytes, device->name);
    return bb_driver_check(driver, result, "allocating memory", error);
}

static void release(bb_device *device, void *data, bool pinned)
{
    const bb_driver *driver = bb_driver_of(device);
    /* A call that a script has queued may still be using the memory. */
    driver->cuStreamSynchronize(bb_cuda_stream(device->default_stream));
    if (pinned)
        driver->cuMemFreeHost(data);
    else
        driver->cuMemFree((CUdeviceptr)data);
}

const bb_backend bb_cuda_backend = {
    .capabilities = &bb_cuda_capabilities,
    .algo_names = bb_lt_enum_names,
    .open = open_device,
    .close = close_device,
    .enter = enter,
    .leave = leave,
    .free_bytes = free_bytes,
    .allocate = allocate,
    .release = release,
    .stream_open = bb_cuda_stream_open,
    .stream_close = bb_cuda_stream_close,
    .stream_use_default = bb_cuda_stream_use_default,
    .zero = bb_cuda_zero,
    .copy = bb_cuda_copy,
    .launch = bb_cuda_launch,
    .event_record = bb_cuda_event_record,
    .event_query = bb_cuda_event_query,
    .event_elapsed = bb_cuda_event_elapsed,
    .sample_clock = bb_cuda_sample_clock,
    .clock_mhz = bb_cuda_clock_mhz,
    .delay_kernel = bb_cuda_delay_kernel,
    .read_telemetry = bb_nvml_read_telemetry,
    .shuffle_scheduler = bb_cuda_shuffle_scheduler,
    .count_ecc_errors = bb_nvml_count_ecc_errors,
    .read_health = bb_nvml_read_health,
    .capture_begin = bb_cuda_capture_begin,
    .capture_end = bb_cuda_capture_end,
    .capture_describe = bb_cuda_capture_describe,
    .graph_launch = bb_cuda_graph_launch,
    .graph_destroy = bb_cuda_graph_destroy,
    .handle_open = bb_cublas_handle_open,
    .handle_apply = bb_cublas_handle_apply,
    .handle_close = bb_cublas_handle_close,
    .kernel_load = bb_module_load,
    .kernel_unload = bb_module_unload,
    .kernel_fit = bb_module_fit,
    .kernel_launch = bb_module_launch,
    .encode_tensor_map = bb_cuda_encode_tensor_map,
};
