/* The state of an open GPU and of its streams. */
#ifndef BB_BACKENDS_CUDA_STATE_H
#define BB_BACKENDS_CUDA_STATE_H

#include "core/backends/cuda/cublas_loader.h"
#include "core/backends/cuda/kernels.h"

typedef struct bb_nvml bb_nvml;

typedef struct {
    bb_driver driver;
    bb_cublas blas;
    CUdevice device;
    CUcontext context; /* The primary context, which is shared with the CUDA runtime. */
    CUmodule module;   /* The built-in kernels of kernels.cu. */
    CUfunction kernels[BB_JOB_COUNT], sample_clock, delay_kernel;
    uint64_t shuffle_count; /* Seeds the grid size of the next scheduler shuffle. */
    bb_nvml *nvml;          /* NULL until it is first needed. */
} bb_gpu;

typedef struct {
    CUstream own;                  /* The stream that was created. */
    CUevent events[BB_EVENTS + 1]; /* The last one orders `own` with the default stream. */
    /* One sample for each event, in pinned memory. NULL until the clock is first sampled. */
    bb_clock_sample *clock_samples;
} bb_gpu_stream;

static inline bb_gpu *bb_gpu_of(const bb_device *device)
{
    return device->state;
}

static inline const bb_driver *bb_driver_of(const bb_device *device)
{
    return &bb_gpu_of(device)->driver;
}

static inline bb_gpu_stream *bb_gpu_stream_of(const bb_stream *stream)
{
    return stream->state;
}

/* NULL stands for the legacy default stream, both as the argument and as the result. */
static inline CUstream bb_cuda_stream(const bb_stream *stream)
{
    if (stream && !stream->native)
        stream = stream->device->default_stream;
    return stream ? stream->native : NULL;
}

/* Returns 0 if the driver does not report the attribute. */
int bb_gpu_attribute(const bb_gpu *gpu, CUdevice_attribute which);

/* The functions below implement bb_backend. core/runtime/backend.h describes them. */

/* stream.c */
bool bb_cuda_stream_open(bb_stream *stream, bool non_blocking, bb_error *error);
void bb_cuda_stream_close(bb_stream *stream);
void bb_cuda_stream_use_default(bb_stream *stream, bool uses_default);
bool bb_cuda_zero(bb_stream *stream, void *data, size_t bytes, size_t count, size_t pitch,
                  bb_error *error);
bool bb_cuda_copy(bb_stream *stream, void *to, const void *from, size_t bytes, bb_error *error);
bool bb_cuda_launch(bb_stream *stream, const bb_job *job, bb_job_stats *stats, bb_error *error);
bool bb_cuda_event_record(bb_stream *stream, int event, bb_error *error);
bool bb_cuda_event_query(bb_stream *stream, int event, bool *done, bb_error *error);
bool bb_cuda_event_elapsed(bb_stream *stream, int from, int to, double *seconds, bb_error *error);

/* clock.c */
bool bb_cuda_sample_clock(bb_stream *stream, int event, bb_error *error);
double bb_cuda_clock_mhz(bb_stream *stream, int from, int to);
bool bb_cuda_delay_kernel(bb_stream *stream, double seconds, bb_error *error);
bool bb_cuda_shuffle_scheduler(bb_stream *stream, bb_error *error);

/* graph.c */
bool bb_cuda_capture_begin(bb_stream *stream, bb_error *error);
bool bb_cuda_capture_end(bb_stream *stream, void **graph, bool *empty, bb_error *error);
bool bb_cuda_graph_launch(bb_stream *stream, void *graph, bb_error *error);
void bb_cuda_graph_destroy(bb_stream *stream, void *graph);

/* graph_kernels.c */
void bb_cuda_capture_describe(bb_stream *stream, bb_kernel_summary *summary);

/* module.c */
bool bb_module_load(bb_user_kernel *kernel, const void *image, const char *symbol, bb_error *error);
void bb_module_unload(bb_user_kernel *kernel);
bool bb_module_fit(bb_user_kernel *kernel, const bb_launch *launch, double *occupancy,
                   bb_error *error);
bool bb_module_launch(bb_user_kernel *kernel, bb_stream *stream, const bb_launch *launch,
                      void **arguments, bb_error *error);

/* tensor_map.c */
bool bb_cuda_encode_tensor_map(bb_device *device, const bb_tensor_map *map, void *address,
                               void *encoded, bb_error *error);

/* nvml.c. bb_nvml_describe adds the driver's version and the power limit to the device's info, if
 * NVML reports them. */
void bb_nvml_describe(bb_device *device);
bb_telemetry bb_nvml_read_telemetry(bb_device *device);
bool bb_nvml_count_ecc_errors(bb_device *device, uint64_t counts[2]);
bb_health bb_nvml_read_health(bb_device *device);
void bb_nvml_close(bb_nvml *nvml);

#endif
