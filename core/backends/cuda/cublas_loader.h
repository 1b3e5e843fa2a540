/* cuBLAS and cuBLASLt, loaded at run time, and what their two implementations share. */
#ifndef BB_BACKENDS_CUDA_CUBLAS_LOADER_H
#define BB_BACKENDS_CUDA_CUBLAS_LOADER_H

#include <cublasLt.h>
#include <cublas_api.h>

#include "core/backends/cuda/backend.h"
#include "core/backends/cuda/driver.h"

#define BB_BLAS_FUNCTIONS(_)                                                                       \
    _(cublasCreate_v2)                                                                             \
    _(cublasDestroy_v2)                                                                            \
    _(cublasGetProperty)                                                                           \
    _(cublasGetStatusName)                                                                         \
    _(cublasGetStatusString)                                                                       \
    _(cublasSetStream_v2)                                                                          \
    _(cublasSetWorkspace_v2)                                                                       \
    _(cublasSetPointerMode_v2)                                                                     \
    _(cublasSetAtomicsMode)                                                                        \
    _(cublasSetMathMode)                                                                           \
    _(cublasSetSmCountTarget)                                                                      \
    _(cublasLtMatmul)                                                                              \
    _(cublasLtMatmulDescCreate)                                                                    \
    _(cublasLtMatmulDescDestroy)                                                                   \
    _(cublasLtMatmulDescSetAttribute)                                                              \
    _(cublasLtMatrixLayoutCreate)                                                                  \
    _(cublasLtMatrixLayoutDestroy)                                                                 \
    _(cublasLtMatrixLayoutSetAttribute)                                                            \
    _(cublasLtMatrixTransform)                                                                     \
    _(cublasLtMatrixTransformDescCreate)                                                           \
    _(cublasLtMatrixTransformDescDestroy)                                                          \
    _(cublasLtMatrixTransformDescSetAttribute)                                                     \
    _(cublasLtMatmulPreferenceCreate)                                                              \
    _(cublasLtMatmulPreferenceDestroy)                                                             \
    _(cublasLtMatmulPreferenceSetAttribute)                                                        \
    _(cublasLtMatmulAlgoGetHeuristic)                                                              \
    _(cublasLtMatmulAlgoGetIds)                                                                    \
    _(cublasLtMatmulAlgoInit)                                                                      \
    _(cublasLtMatmulAlgoCheck)                                                                     \
    _(cublasLtMatmulAlgoCapGetAttribute)                                                           \
    _(cublasLtMatmulAlgoConfigSetAttribute)                                                        \
    _(cublasLtMatmulAlgoConfigGetAttribute)

/* These are NULL in a library that is too old, and may not be in the header. Each int is an
 * enumeration, and each void * an opaque handle. */
#define BB_NEWER_FUNCTIONS(_)                                                                      \
    _(cublasSetEmulationStrategy, cublasHandle_t, int)                                             \
    _(cublasSetFixedPointEmulationMantissaBitCountPointer, cublasHandle_t, int32_t *)              \
    _(cublasLtEmulationDescCreate, void **)                                                        \
    _(cublasLtEmulationDescDestroy, void *)                                                        \
    _(cublasLtEmulationDescSetAttribute, void *, int, const void *, size_t)
#define BB_NEWER_POINTER(name, ...) cublasStatus_t (*(name))(__VA_ARGS__);

typedef struct {
    BB_BLAS_FUNCTIONS(BB_FUNCTION_POINTER)
    BB_NEWER_FUNCTIONS(BB_NEWER_POINTER)
    void *entries[BB_ENTRY_COUNT][2]; /* 32-bit and 64-bit */
} bb_cublas;

/* `path` may be NULL. Fills in what `info` says of the library. */
bool bb_cublas_load(bb_cublas *blas, const char *path, int driver_version, bb_device_info *info,
                    bb_error *error);

/* Turns a failure into "WHAT failed: the library's words". */
bool bb_cublas_check(const bb_cublas *blas, cublasStatus_t status, const char *what,
                     bb_error *error);

#define BB_BLAS(blas, error, function, ...)                                                        \
    bb_cublas_check(blas, (blas)->function(__VA_ARGS__), #function, error)

/* Whether a status means that the library will not make a call, as against that it failed. */
bool bb_is_unsupported_status(cublasStatus_t status);

/* bb_cublas_check for a call of a routine. If the library refused it, names the rule that was
 * broken.
 */
bool bb_cublas_check_call(const bb_prepared *prepared, const bb_call *call, cublasStatus_t status,
                          bb_error *error);

/* Older headers lack it. */
enum { BB_CUDA_E2M1 = 33 };

cudaDataType bb_cuda_type(int64_t type);
cublasComputeType_t bb_cuda_compute(int64_t compute);

/* A handle's state is its cublasHandle_t, which cuBLASLt accepts as its own. */
bool bb_cublas_handle_open(bb_handle *handle, bb_error *error);
bool bb_cublas_handle_apply(bb_handle *handle, bb_error *error);
void bb_cublas_handle_close(bb_handle *handle);

extern const bb_enum_name bb_lt_enum_names[];

#endif
