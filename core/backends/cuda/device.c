/* A GPU as a device, over the driver API, whose structures are the same in CUDA 12 and 13. */
#include <stdlib.h>

#include "core/backends/cuda/state.h"
#include "core/base/format.h"
#include "core/base/incbin.h"

BB_INCBIN(bb_kernels, BB_KERNELS_FILE)

enum { BLOCK_THREADS = 128, BLOCKS_PER_SM = 64, SHUFFLE_BLOCKS_PER_SM = 32 };

static const bb_driver *driver_of(const bb_device *device)
{
    return &bb_gpu_of(device)->driver;
}

static CUevent *events_of(const bb_stream *stream)
{
    return ((bb_gpu_stream *)stream->state)->events;
}

static bb_clock_sample *clock_samples_of(const bb_stream *stream)
{
    return ((bb_gpu_stream *)stream->state)->clock_samples;
}

static bool enter(bb_device *device, bb_error *error)
{
    return BB_DRIVER(driver_of(device), error, cuCtxPushCurrent, bb_gpu_of(device)->context);
}

static void leave(bb_device *device)
{
    CUcontext popped;
    driver_of(device)->cuCtxPopCurrent(&popped);
}

int bb_gpu_attribute(const bb_gpu *gpu, CUdevice_attribute which)
{
    int value = 0;
    gpu->driver.cuDeviceGetAttribute(&value, which, gpu->device);
    return value;
}

static bool read_info(const bb_gpu *gpu, bb_device_info *info, bb_error *error)
{
    const bb_driver *driver = &gpu->driver;
    CUuuid uuid;
    size_t memory;
    if (!BB_DRIVER(driver, error, cuDeviceGetName, info->card, sizeof info->card, gpu->device) ||
        !BB_DRIVER(driver, error, cuDeviceGetUuid, &uuid, gpu->device) ||
        !BB_DRIVER(driver, error, cuDeviceTotalMem, &memory, gpu->device))
        return false;
    bb_snprintf(info->uuid, sizeof info->uuid, "GPU");
    for (int i = 0; i < 16; i++)
        bb_append(info->uuid, sizeof info->uuid, "%s%02x",
                  i == 0 || i == 4 || i == 6 || i == 8 || i == 10 ? "-" : "",
                  (unsigned char)uuid.bytes[i]);
    int major = bb_gpu_attribute(gpu, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
    bb_snprintf(info->capability, sizeof info->capability, "%d.%d", major,
                bb_gpu_attribute(gpu, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR));
    bb_snprintf(info->cuda_version, sizeof info->cuda_version, "%d.%d", driver->version / 1000,
                driver->version % 1000 / 10);
    info->memory_bytes = (int64_t)memory;
    info->l2_bytes = bb_gpu_attribute(gpu, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE);
    info->processors = bb_gpu_attribute(gpu, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    info->max_clock_mhz = bb_gpu_attribute(gpu, CU_DEVICE_ATTRIBUTE_CLOCK_RATE) / 1e3;
    /* The clock is in kHz and the width in bits, and data moves twice in a cycle. */
    info->memory_gbps = round(bb_gpu_attribute(gpu, CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE) / 4e6 *
                              bb_gpu_attribute(gpu, CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH));
    info->workspace_bytes = (int64_t)(major >= 9 ? 32 : 4) << 20;
    return true;
}

#define KERNEL_NAME(name, type) "bb_" #name,

static bool load_kernels(bb_device *device, bb_error *error)
{
    static const char *const names[] = {BB_JOBS(KERNEL_NAME)};
    bb_gpu *gpu = bb_gpu_of(device);
    if (!enter(device, error))
        return false;
    bool ok = BB_DRIVER(&gpu->driver, error, cuModuleLoadData, &gpu->module, bb_kernels);
    for (int job = 0; ok && job < BB_JOB_COUNT; job++)
        ok = BB_DRIVER(&gpu->driver, error, cuModuleGetFunction, &gpu->kernels[job], gpu->module,
                       names[job]);
    ok = ok &&
         BB_DRIVER(&gpu->driver, error, cuModuleGetFunction, &gpu->sample_clock, gpu->module,
                   "bb_sample_clock") &&
         BB_DRIVER(&gpu->driver, error, cuModuleGetFunction, &gpu->delay_kernel, gpu->module,
                   "bb_delay");
    leave(device);
    return ok;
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
    return BB_DRIVER(driver, error, cuDeviceGet, &gpu->device, device->number) &&
           read_info(gpu, &device->info, error) &&
           bb_cublas_load(&gpu->blas, library, driver->version, &device->info, error) &&
           BB_DRIVER(driver, error, cuDevicePrimaryCtxRetain, &gpu->context, gpu->device) &&
           load_kernels(device, error);
}

static void close_device(bb_device *device)
{
    bb_gpu *gpu = bb_gpu_of(device);
    bb_error ignored;
    if (gpu && gpu->context && bb_device_enter(device, &ignored)) {
        if (gpu->module)
            gpu->driver.cuModuleUnload(gpu->module);
        leave(device);
        gpu->driver.cuDevicePrimaryCtxRelease(gpu->device);
    }
    if (gpu)
        bb_nvml_close(gpu->nvml);
    free(gpu);
}

static double free_bytes(bb_device *device)
{
    size_t available = 0, total;
    driver_of(device)->cuMemGetInfo(&available, &total);
    return (double)available;
}

static bool allocate(bb_device *device, size_t bytes, bool pinned, void **data, bb_error *error)
{
    const bb_driver *driver = driver_of(device);
    CUdeviceptr address = 0;
    CUresult result = pinned ? driver->cuMemHostAlloc(data, bytes, CU_MEMHOSTALLOC_DEVICEMAP)
                             : driver->cuMemAlloc(&address, bytes);
    if (!pinned)
        memcpy(data, &address, sizeof *data);
    if (result == CUDA_ERROR_OUT_OF_MEMORY)
        return bb_fail(error, BB_NO_MEMORY, "needs %s (%zu bytes), which device %s would not give",
                       bb_bytes_text((double)bytes).text, bytes, device->name);
    return bb_driver_check(driver, result, "allocating memory", error);
}

static void release(bb_device *device, void *data, bool pinned)
{
    const bb_driver *driver = driver_of(device);
    /* A call that a script has queued may still be using the memory. */
    driver->cuStreamSynchronize(NULL);
    if (pinned)
        driver->cuMemFreeHost(data);
    else
        driver->cuMemFree((CUdeviceptr)data);
}

static bool stream_open(bb_stream *stream, bool private, bb_error *error)
{
    const bb_driver *driver = driver_of(stream->device);
    bb_gpu_stream *state = stream->state = calloc(1, sizeof *state);
    if (!state)
        return bb_fail(error, BB_NO_MEMORY, "out of host memory");
    CUstream made = NULL;
    bool ok = BB_DRIVER(driver, error, cuStreamCreate, &made,
                        private ? CU_STREAM_NON_BLOCKING : CU_STREAM_DEFAULT);
    stream->native = made;
    for (int i = 0; ok && i < BB_EVENTS; i++)
        ok = BB_DRIVER(driver, error, cuEventCreate, &state->events[i], CU_EVENT_DEFAULT);
    return ok;
}

static void stream_close(bb_stream *stream)
{
    const bb_driver *driver = driver_of(stream->device);
    for (int i = 0; i < BB_EVENTS && events_of(stream)[i]; i++)
        driver->cuEventDestroy(events_of(stream)[i]);
    if (bb_cuda_stream(stream)) {
        driver->cuStreamSynchronize(bb_cuda_stream(stream));
        driver->cuStreamDestroy(bb_cuda_stream(stream));
    }
    if (clock_samples_of(stream))
        driver->cuMemFreeHost(clock_samples_of(stream));
    free(stream->state);
}

static bool copy(bb_stream *stream, void *to, const void *from, size_t bytes, bb_error *error)
{
    return BB_DRIVER(driver_of(stream->device), error, cuMemcpyAsync, (CUdeviceptr)to,
                     (CUdeviceptr)from, bytes, bb_cuda_stream(stream));
}

static bool launch(bb_stream *stream, const bb_job *job, bb_job_stats *stats, bb_error *error)
{
    const bb_gpu *gpu = bb_gpu_of(stream->device);
    int64_t blocks = bb_min(bb_divide_up(job->count, BLOCK_THREADS),
                            (int64_t)stream->device->info.processors * BLOCKS_PER_SM);
    void *arguments[] = {(void *)job->description, (void *)&job->first, (void *)&job->count,
                         &stats};
    return blocks == 0 ||
           BB_DRIVER(&gpu->driver, error, cuLaunchKernel, gpu->kernels[job->kind], (unsigned)blocks,
                     1, 1, BLOCK_THREADS, 1, 1, 0, bb_cuda_stream(stream), arguments, NULL);
}

static bool event_record(bb_stream *stream, int index, bb_error *error)
{
    return BB_DRIVER(driver_of(stream->device), error, cuEventRecord, events_of(stream)[index],
                     bb_cuda_stream(stream));
}

static bool event_query(bb_stream *stream, int index, bool *done, bb_error *error)
{
    const bb_driver *driver = driver_of(stream->device);
    CUresult result = index == BB_ALL_WORK ? driver->cuStreamQuery(bb_cuda_stream(stream))
                                           : driver->cuEventQuery(events_of(stream)[index]);
    *done = result == CUDA_SUCCESS;
    return result == CUDA_ERROR_NOT_READY || bb_driver_check(driver, result, "a kernel", error);
}

static bool event_elapsed(bb_stream *stream, int from, int to, double *seconds, bb_error *error)
{
    float milliseconds = 0;
    bool ok = BB_DRIVER(driver_of(stream->device), error, cuEventElapsedTime, &milliseconds,
                        events_of(stream)[from], events_of(stream)[to]);
    *seconds = 1e-3 * milliseconds;
    return ok;
}

static bool launch_alone(bb_stream *stream, CUfunction kernel, void *argument, bb_error *error)
{
    return BB_DRIVER(driver_of(stream->device), error, cuLaunchKernel, kernel, 1, 1, 1, 1, 1, 1, 0,
                     bb_cuda_stream(stream), &argument, NULL);
}

static bool sample_clock(bb_stream *stream, int index, bb_error *error)
{
    bb_gpu_stream *state = stream->state;
    if (!state->clock_samples && !allocate(stream->device, BB_EVENTS * sizeof *state->clock_samples,
                                           true, (void **)&state->clock_samples, error))
        return false;
    bb_clock_sample *place = &state->clock_samples[index];
    return launch_alone(stream, bb_gpu_of(stream->device)->sample_clock, (void *)&place, error) &&
           event_record(stream, index, error);
}

/* A profiler that replays kernels, or a card that idles, gives counts that make no sense. */
static double clock_mhz(bb_stream *stream, int from, int to)
{
    const bb_clock_sample *first = &clock_samples_of(stream)[from],
                          *last = &clock_samples_of(stream)[to];
    double mhz = 1e3 * (double)(last->cycles - first->cycles) /
                 (double)(last->nanoseconds - first->nanoseconds);
    bool sane = mhz > 100 && mhz < 2 * stream->device->info.max_clock_mhz;
    return first->processor == last->processor && sane ? mhz : 0;
}

static bool delay_kernel(bb_stream *stream, double seconds, bb_error *error)
{
    int64_t cycles = (int64_t)(seconds * 1e6 * stream->device->info.max_clock_mhz);
    return launch_alone(stream, bb_gpu_of(stream->device)->delay_kernel, &cycles, error);
}

/* Blocks are dealt round the groups of multiprocessors from where the last kernel left off, and a
 * kernel that is repeated keeps ending in the same place. Only one with more blocks than fit at
 * once moves that place at random, since its last blocks go wherever there is room first. */
static bool shuffle_scheduler(bb_stream *stream, bb_error *error)
{
    bb_gpu *gpu = bb_gpu_of(stream->device);
    uint64_t processors = (uint64_t)stream->device->info.processors;
    uint64_t blocks =
        SHUFFLE_BLOCKS_PER_SM * processors + bb_hash(0, gpu->shuffles++) % (2 * processors);
    int64_t cycles = 0;
    void *arguments[] = {&cycles};
    return BB_DRIVER(&gpu->driver, error, cuLaunchKernel, gpu->delay_kernel, (unsigned)blocks, 1, 1,
                     BLOCK_THREADS, 1, 1, 0, bb_cuda_stream(stream), arguments, NULL);
}

static bool capture_begin(bb_stream *stream, bb_error *error)
{
    return BB_DRIVER(driver_of(stream->device), error, cuStreamBeginCapture, bb_cuda_stream(stream),
                     CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
}

static bool capture_end(bb_stream *stream, void **graph, bool *empty, bb_error *error)
{
    const bb_driver *driver = driver_of(stream->device);
    CUgraph captured;
    CUgraphExec executable;
    if (!BB_DRIVER(driver, error, cuStreamEndCapture, bb_cuda_stream(stream), &captured))
        return false;
    size_t nodes = 0;
    bool ok = BB_DRIVER(driver, error, cuGraphGetNodes, captured, NULL, &nodes) &&
              BB_DRIVER(driver, error, cuGraphInstantiateWithFlags, &executable, captured, 0);
    *empty = nodes == 0;
    driver->cuGraphDestroy(captured);
    if (ok) {
        /* Only so that the first replay is not slow: a failure would show there. */
        driver->cuGraphUpload(executable, bb_cuda_stream(stream));
        *graph = executable;
    }
    return ok;
}

static bool graph_launch(bb_stream *stream, void *graph, bb_error *error)
{
    return BB_DRIVER(driver_of(stream->device), error, cuGraphLaunch, graph,
                     bb_cuda_stream(stream));
}

static void graph_destroy(bb_stream *stream, void *graph)
{
    driver_of(stream->device)->cuGraphExecDestroy(graph);
}

static const bb_impl *const impls[] = {&bb_cublas_impl, &bb_cublaslt_impl, NULL};

const bb_backend bb_cuda_backend = {
    .impls = impls,
    .mixed = &bb_cublaslt_impl,
    .general = &bb_cublaslt_impl,
    .shapes = bb_lt_enum_names,
    .open = open_device,
    .close = close_device,
    .describe = bb_nvml_describe,
    .enter = enter,
    .leave = leave,
    .free_bytes = free_bytes,
    .allocate = allocate,
    .release = release,
    .stream_open = stream_open,
    .stream_close = stream_close,
    .copy = copy,
    .launch = launch,
    .event_record = event_record,
    .event_query = event_query,
    .event_elapsed = event_elapsed,
    .sample_clock = sample_clock,
    .clock_mhz = clock_mhz,
    .delay_kernel = delay_kernel,
    .read_telemetry = bb_nvml_read_telemetry,
    .shuffle_scheduler = shuffle_scheduler,
    .count_ecc_errors = bb_nvml_count_ecc_errors,
    .capture_begin = capture_begin,
    .capture_end = capture_end,
    .graph_launch = graph_launch,
    .graph_destroy = graph_destroy,
    .handle_open = bb_cublas_handle_open,
    .handle_apply = bb_cublas_handle_apply,
    .handle_close = bb_cublas_handle_close,
    .kernel_load = bb_module_load,
    .kernel_unload = bb_module_unload,
    .kernel_fit = bb_module_fit,
    .kernel_launch = bb_module_launch,
};
