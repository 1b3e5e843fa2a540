/* cuBLAS and cuBLASLt, loaded at run time, and what their two implementations share. */
#ifndef BB_CUDA_BLAS_H
#define BB_CUDA_BLAS_H

#include <cublasLt.h>
#include <cublas_api.h>

#include "core/cuda/driver.h"
#include "core/impl.h"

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
    _(cublasLtMatmulPreferenceCreate)                                                              \
    _(cublasLtMatmulPreferenceDestroy)                                                             \
    _(cublasLtMatmulPreferenceSetAttribute)                                                        \
    _(cublasLtMatmulAlgoGetHeuristic)                                                              \
    _(cublasLtMatmulAlgoConfigGetAttribute)

typedef struct {
    BB_BLAS_FUNCTIONS(BB_FUNCTION_POINTER)
    /* NULL in a library that is too old. The strategy is an enumeration. */
    cublasStatus_t (*cublasSetEmulationStrategy)(cublasHandle_t handle, int strategy);
    void *entries[BB_ENTRY_COUNT][2]; /* 32-bit and 64-bit */
} bb_blas;

/* `path` may be NULL. Fills in what `info` says of the library. */
bool bb_blas_load(bb_blas *blas, const char *path, int driver_version, bb_device_info *info,
                  bb_error *error);

/* Turns a failure into "WHAT failed: the library's words". */
bool bb_blas_check(const bb_blas *blas, cublasStatus_t status, const char *what, bb_error *error);

#define BB_BLAS(blas, error, function, ...)                                                        \
    bb_blas_check(blas, (blas)->function(__VA_ARGS__), #function, error)

/* The same for a call of a routine. If the library refused it, names the rule that was broken. */
bool bb_blas_check_call(const bb_prepared *prepared, const bb_call *call, cublasStatus_t status,
                        bb_error *error);

cudaDataType bb_cuda_type(int64_t type);
cublasComputeType_t bb_cuda_compute(int64_t compute);

/* A handle's state is its cublasHandle_t, which cuBLASLt accepts as its own. */
bool bb_blas_handle_open(bb_handle *handle, bb_error *error);
bool bb_blas_handle_apply(bb_handle *handle, bb_error *error);
void bb_blas_handle_close(bb_handle *handle);

extern const bb_impl bb_cublas_impl, bb_cublaslt_impl;

#endif
