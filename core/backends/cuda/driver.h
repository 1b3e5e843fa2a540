/* Loads the CUDA driver at run time, and turns its failures into errors. */
#ifndef BB_BACKENDS_CUDA_DRIVER_H
#define BB_BACKENDS_CUDA_DRIVER_H

#include <cuda.h>

#include "core/base/error.h"

/* The loader requests the CUDA 12.0 version of each function. Each has the same prototype in every
 * later header. */
#define BB_DRIVER_FUNCTIONS(_)                                                                     \
    _(cuInit)                                                                                      \
    _(cuGetErrorName)                                                                              \
    _(cuGetErrorString)                                                                            \
    _(cuDeviceGetCount)                                                                            \
    _(cuDeviceGet)                                                                                 \
    _(cuDeviceGetName)                                                                             \
    _(cuDeviceGetUuid)                                                                             \
    _(cuDeviceGetAttribute)                                                                        \
    _(cuDeviceTotalMem)                                                                            \
    _(cuDevicePrimaryCtxRetain)                                                                    \
    _(cuDevicePrimaryCtxRelease)                                                                   \
    _(cuCtxPushCurrent)                                                                            \
    _(cuCtxPopCurrent)                                                                             \
    _(cuMemGetInfo)                                                                                \
    _(cuMemAlloc)                                                                                  \
    _(cuMemFree)                                                                                   \
    _(cuMemHostAlloc)                                                                              \
    _(cuMemFreeHost)                                                                               \
    _(cuMemcpyAsync)                                                                               \
    _(cuMemsetD8Async)                                                                             \
    _(cuMemsetD2D8Async)                                                                           \
    _(cuTensorMapEncodeTiled)                                                                      \
    _(cuModuleLoadData)                                                                            \
    _(cuModuleLoadDataEx)                                                                          \
    _(cuModuleUnload)                                                                              \
    _(cuModuleGetFunction)                                                                         \
    _(cuFuncGetAttribute)                                                                          \
    _(cuFuncSetAttribute)                                                                          \
    _(cuOccupancyMaxActiveBlocksPerMultiprocessor)                                                 \
    _(cuLaunchKernel)                                                                              \
    _(cuLaunchKernelEx)                                                                            \
    _(cuOccupancyMaxActiveClusters)                                                                \
    _(cuStreamWaitEvent)                                                                           \
    _(cuStreamCreate)                                                                              \
    _(cuStreamDestroy)                                                                             \
    _(cuStreamQuery)                                                                               \
    _(cuStreamSynchronize)                                                                         \
    _(cuStreamBeginCapture)                                                                        \
    _(cuStreamEndCapture)                                                                          \
    _(cuEventCreate)                                                                               \
    _(cuEventDestroy)                                                                              \
    _(cuEventRecord)                                                                               \
    _(cuEventQuery)                                                                                \
    _(cuEventElapsedTime)                                                                          \
    _(cuGraphInstantiateWithFlags)                                                                 \
    _(cuGraphGetNodes)                                                                             \
    _(cuGraphNodeGetType)                                                                          \
    _(cuGraphKernelNodeGetParams)                                                                  \
    _(cuGraphKernelNodeGetAttribute)                                                               \
    _(cuKernelGetFunction)                                                                         \
    _(cuGraphUpload)                                                                               \
    _(cuGraphLaunch)                                                                               \
    _(cuGraphDestroy)                                                                              \
    _(cuGraphExecDestroy)

#define BB_FUNCTION_POINTER(name) __typeof__(name) *(name);

typedef struct {
    int version; /* 13000 for CUDA 13.0 */
    BB_DRIVER_FUNCTIONS(BB_FUNCTION_POINTER)
    /* These came with CUDA 12.3, and are NULL with an older driver. */
    CUresult (*cuFuncGetName)(const char **name, CUfunction function);
    CUresult (*cuKernelGetName)(const char **name, CUkernel kernel);
} bb_driver;

/* Loads the driver and calls cuInit. */
bool bb_driver_load(bb_driver *driver, bb_error *error);

/* Returns whether the result is a success. If not, sets the error "<what> failed: <the driver's
 * message>". */
bool bb_driver_check(const bb_driver *driver, CUresult result, const char *what, bb_error *error);

/* Calls one of the driver's functions and checks its result. */
#define BB_DRIVER(driver, error, function, ...)                                                    \
    bb_driver_check(driver, (driver)->function(__VA_ARGS__), #function, error)

#endif
