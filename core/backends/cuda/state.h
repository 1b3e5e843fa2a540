/* The state of an open GPU and of its streams. */
#ifndef BB_BACKENDS_CUDA_STATE_H
#define BB_BACKENDS_CUDA_STATE_H

#include "core/backends/cuda/clock_stamp.h"
#include "core/backends/cuda/cublas_loader.h"

typedef struct bb_nvml bb_nvml;

typedef struct {
    bb_driver driver;
    bb_cublas blas;
    CUdevice device;
    CUcontext context; /* the primary one, which a host that uses the CUDA runtime shares */
    CUmodule module;
    CUfunction kernels[BB_JOB_COUNT], sample_clock, delay_kernel;
    uint64_t shuffles;
    bb_nvml *nvml; /* NULL until it is first needed */
} bb_gpu;

typedef struct {
    CUevent events[BB_EVENTS];
    bb_clock_sample *clock_samples; /* by mark, in pinned memory; NULL until the first */
} bb_gpu_stream;

static inline bb_gpu *bb_gpu_of(const bb_device *device)
{
    return device->state;
}

/* The legacy default stream, for a null stream. */
static inline CUstream bb_cuda_stream(const bb_stream *stream)
{
    return stream ? stream->native : NULL;
}

/* 0 if the driver will not tell. */
int bb_gpu_attribute(const bb_gpu *gpu, CUdevice_attribute which);

/* The backend's functions for users' kernels. */
bool bb_module_load(bb_user_kernel *kernel, const void *image, const char *symbol, bb_error *error);
void bb_module_unload(bb_user_kernel *kernel);
bool bb_module_fit(bb_user_kernel *kernel, const bb_launch *launch, double *occupancy,
                   bb_error *error);
bool bb_module_launch(bb_user_kernel *kernel, bb_stream *stream, const bb_launch *launch,
                      bb_error *error);

/* Adds the driver's version and the power limit to the device's info, if NVML will tell. */
void bb_nvml_describe(bb_device *device);
bb_telemetry bb_nvml_read_telemetry(bb_device *device);
bool bb_nvml_count_ecc_errors(bb_device *device, uint64_t counts[2]);
void bb_nvml_close(bb_nvml *nvml);

#endif
