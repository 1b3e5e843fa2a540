/* Finds the functions of the real cuBLAS, cuBLASLt and driver in the program. */
#ifndef BB_PRELOAD_LIBRARY_H
#define BB_PRELOAD_LIBRARY_H

#include <stdatomic.h>

#include "core/backends/cuda/cublas_loader.h"

#define BB_CLASSIC_GETTERS(_)                                                                      \
    _(cublasGetMathMode) _(cublasGetPointerMode_v2) _(cublasGetSmCountTarget) _(cublasGetStream_v2)
#define BB_LT_GETTERS(_)                                                                           \
    _(cublasLtGetProperty) _(cublasLtMatmulDescGetAttribute) _(cublasLtMatrixLayoutGetAttribute)

/* One major version of cuBLAS. A process may have two, and their handles must never be mixed. */
typedef struct {
    /* The versions of their symbols, such as "libcublas.so.13" and "libcublasLt.so.13". */
    const char *classic_version, *lt_version;
    atomic_bool has_lt, has_classic; /* Whether the functions of each have been looked up. */
    bool is_tuned;                   /* The tuning was made with this library. */
    bb_cublas blas;                  /* Only the functions of cuBLASLt are set. */
    BB_CLASSIC_GETTERS(BB_FUNCTION_POINTER)
    BB_LT_GETTERS(BB_FUNCTION_POINTER)
} bb_library;

/* Returns a function of a loaded library whose name has "libcublas" in it, or NULL. */
void *bb_find_function(const char *name, const char *version);

/* These look up the library's functions once. The program may load cuBLASLt long before cuBLAS.
 * They return whether the tuning was made with this library. */
bool bb_library_open_lt(bb_library *library);
bool bb_library_open_classic(bb_library *library);

#define BB_PRELOAD_DRIVER_FUNCTIONS(_)                                                             \
    _(cuCtxGetDevice)                                                                              \
    _(cuCtxGetId)                                                                                  \
    _(cuDeviceGetName)                                                                             \
    _(cuStreamIsCapturing)                                                                         \
    _(cuThreadExchangeStreamCaptureMode)                                                           \
    _(cuMemPoolCreate)                                                                             \
    _(cuMemPoolSetAttribute)                                                                       \
    _(cuMemAllocFromPoolAsync)                                                                     \
    _(cuMemFreeAsync)

typedef struct {
    BB_PRELOAD_DRIVER_FUNCTIONS(BB_FUNCTION_POINTER)
} bb_preload_driver;

/* Returns NULL if there is no driver of CUDA 12 or later. */
const bb_preload_driver *bb_preload_driver_of_process(void);

enum { BB_MAX_GPUS = 64 };

/* Returns the number of the thread's current GPU if the tuning was made on that model, and
 * otherwise -1. */
int bb_current_tuned_gpu(void);

#endif
