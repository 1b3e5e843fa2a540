/* A fake cuBLAS and driver for the tests of `apply`, over host memory. The real cuBLASLt keeps the
 * descriptors, for which it needs no GPU. This has the functions that would need one.
 *
 * Every algorithm exists except number 13, and number 14 is refused when it is run. One with
 * split-K needs 4096 bytes of workspace. Only plain f32 products are computed. */
#include "tests/c/cuda_fake_cublas.h"

#include <assert.h>
#include <cuda.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define QUOTED(text) #text
#define TEXT_OF(macro) QUOTED(macro)
#define FAKE(library, name, ...)                                                                   \
    __asm__(".symver fake_" #name "," #name "@@" #library ".so." TEXT_OF(CUBLAS_VER_MAJOR));       \
    __typeof__(name) fake_##name;                                                                  \
    cublasStatus_t fake_##name(__VA_ARGS__)

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

enum { MISSING_ALGO = 13, REFUSED_ALGO = 14, SPLIT_WORKSPACE_BYTES = 4096 };

static _Thread_local fake_call last_call;
static atomic_int borrowed_workspaces;

fake_call *fake_last_call(void)
{
    return &last_call;
}

int fake_borrowed_workspaces(void)
{
    return borrowed_workspaces;
}

/* --- The classic API --- */

struct cublasContext {
    cudaStream_t stream;
    cublasMath_t math;
    cublasPointerMode_t pointer_mode;
    int sm_count;
};

FAKE(libcublas, cublasCreate_v2, cublasHandle_t *handle)
{
    *handle = calloc(1, sizeof **handle);
    return CUBLAS_STATUS_SUCCESS;
}

FAKE(libcublas, cublasDestroy_v2, cublasHandle_t handle)
{
    free(handle);
    return CUBLAS_STATUS_SUCCESS;
}

FAKE(libcublas, cublasSetWorkspace_v2, cublasHandle_t handle, void *data, size_t bytes)
{
    return CUBLAS_STATUS_SUCCESS;
}

#define SETTING(name, field)                                                                       \
    FAKE(libcublas, cublasSet##name, cublasHandle_t handle, __typeof__(handle->field) value)       \
    {                                                                                              \
        handle->field = value;                                                                     \
        return CUBLAS_STATUS_SUCCESS;                                                              \
    }                                                                                              \
    FAKE(libcublas, cublasGet##name, cublasHandle_t handle, __typeof__(handle->field) *value)      \
    {                                                                                              \
        *value = handle->field;                                                                    \
        return CUBLAS_STATUS_SUCCESS;                                                              \
    }
SETTING(Stream_v2, stream)
SETTING(MathMode, math)
SETTING(PointerMode_v2, pointer_mode)
SETTING(SmCountTarget, sm_count)

static cublasStatus_t note_classic_call(cublasHandle_t handle)
{
    if (!handle)
        return CUBLAS_STATUS_NOT_INITIALIZED;
    last_call = (fake_call){-1, NULL, handle->stream};
    return CUBLAS_STATUS_SUCCESS;
}

#define HEAD(I, T)                                                                                 \
    cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb, I m, I n, I k,      \
        const T *alpha

FAKE(libcublas, cublasSgemm_v2, HEAD(int, float), const float *A, int lda, const float *B, int ldb,
     const float *beta, float *C, int ldc)
{
    return note_classic_call(handle);
}

FAKE(libcublas, cublasSgemm_v2_64, HEAD(int64_t, float), const float *A, int64_t lda,
     const float *B, int64_t ldb, const float *beta, float *C, int64_t ldc)
{
    return note_classic_call(handle);
}

FAKE(libcublas, cublasSgemmStridedBatched, HEAD(int, float), const float *A, int lda,
     long long stride_a, const float *B, int ldb, long long stride_b, const float *beta, float *C,
     int ldc, long long stride_c, int batch_count)
{
    return note_classic_call(handle);
}

FAKE(libcublas, cublasSgemmEx, HEAD(int, float), const void *A, cudaDataType a_type, int lda,
     const void *B, cudaDataType b_type, int ldb, const float *beta, void *C, cudaDataType c_type,
     int ldc)
{
    return note_classic_call(handle);
}

FAKE(libcublas, cublasGemmEx, HEAD(int, void), const void *A, cudaDataType a_type, int lda,
     const void *B, cudaDataType b_type, int ldb, const void *beta, void *C, cudaDataType c_type,
     int ldc, cublasComputeType_t compute, cublasGemmAlgo_t algo)
{
    return note_classic_call(handle);
}

FAKE(libcublas, cublasGemmStridedBatchedEx, HEAD(int, void), const void *A, cudaDataType a_type,
     int lda, long long stride_a, const void *B, cudaDataType b_type, int ldb, long long stride_b,
     const void *beta, void *C, cudaDataType c_type, int ldc, long long stride_c, int batch_count,
     cublasComputeType_t compute, cublasGemmAlgo_t algo)
{
    return note_classic_call(handle);
}

/* --- cuBLASLt. An algorithm holds its id and its number of splits. --- */

FAKE(libcublasLt, cublasLtMatmulAlgoInit, cublasLtHandle_t handle, cublasComputeType_t compute,
     cudaDataType_t scale, cudaDataType_t a, cudaDataType_t b, cudaDataType_t c, cudaDataType_t d,
     int id, cublasLtMatmulAlgo_t *algo)
{
    *algo = (cublasLtMatmulAlgo_t){{(uint64_t)id}};
    return id == MISSING_ALGO ? CUBLAS_STATUS_NOT_SUPPORTED : CUBLAS_STATUS_SUCCESS;
}

FAKE(libcublasLt, cublasLtMatmulAlgoConfigSetAttribute, cublasLtMatmulAlgo_t *algo,
     cublasLtMatmulAlgoConfigAttributes_t attribute, const void *value, size_t bytes)
{
    if (attribute == CUBLASLT_ALGO_CONFIG_SPLITK_NUM)
        memcpy(&algo->data[1], value, bytes);
    return CUBLAS_STATUS_SUCCESS;
}

static size_t workspace_of(const cublasLtMatmulAlgo_t *algo)
{
    return algo->data[1] > 1 ? SPLIT_WORKSPACE_BYTES : 0;
}

FAKE(libcublasLt, cublasLtMatmulAlgoCheck, cublasLtHandle_t handle, cublasLtMatmulDesc_t matmul,
     cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b, cublasLtMatrixLayout_t c,
     cublasLtMatrixLayout_t d, const cublasLtMatmulAlgo_t *algo,
     cublasLtMatmulHeuristicResult_t *result)
{
    result->workspaceSize = workspace_of(algo);
    return CUBLAS_STATUS_SUCCESS;
}

static int64_t attribute_of(cublasLtMatrixLayout_t layout, cublasLtMatrixLayoutAttribute_t which)
{
    int64_t value = 0;
    size_t bytes = which == CUBLASLT_MATRIX_LAYOUT_TYPE ? sizeof(int32_t) : sizeof value, written;
    cublasLtMatrixLayoutGetAttribute(layout, which, &value, bytes, &written);
    return value;
}

/* Computes A^T B in the workspace, and lets other threads run before it copies that to D. */
static void multiply(const float *a, cublasLtMatrixLayout_t a_layout, const float *b, float *d,
                     cublasLtMatrixLayout_t d_layout, float *workspace)
{
    int64_t m = attribute_of(d_layout, CUBLASLT_MATRIX_LAYOUT_ROWS);
    int64_t n = attribute_of(d_layout, CUBLASLT_MATRIX_LAYOUT_COLS);
    int64_t k = attribute_of(a_layout, CUBLASLT_MATRIX_LAYOUT_ROWS);
    for (int64_t element = 0; element < m * n; element++) {
        workspace[element] = 0;
        for (int64_t l = 0; l < k; l++)
            workspace[element] += a[element % m * k + l] * b[element / m * k + l];
    }
    sched_yield();
    memcpy(d, workspace, (size_t)(m * n) * sizeof *d);
}

FAKE(libcublasLt, cublasLtMatmul, cublasLtHandle_t handle, cublasLtMatmulDesc_t matmul,
     const void *alpha, const void *A, cublasLtMatrixLayout_t a_layout, const void *B,
     cublasLtMatrixLayout_t b_layout, const void *beta, const void *C,
     cublasLtMatrixLayout_t c_layout, void *D, cublasLtMatrixLayout_t d_layout,
     const cublasLtMatmulAlgo_t *algo, void *workspace, size_t workspace_bytes, cudaStream_t stream)
{
    int id = algo ? (int)algo->data[0] : 0;
    if (id == REFUSED_ALGO)
        return CUBLAS_STATUS_NOT_SUPPORTED;
    last_call = (fake_call){id, workspace, stream};
    if (!algo || workspace_of(algo) == 0)
        return CUBLAS_STATUS_SUCCESS;
    assert(workspace && workspace_bytes >= workspace_of(algo));
    if (attribute_of(d_layout, CUBLASLT_MATRIX_LAYOUT_TYPE) == CUDA_R_32F)
        multiply(A, a_layout, B, D, d_layout, workspace);
    return CUBLAS_STATUS_SUCCESS;
}

/* --- The driver --- */

static _Thread_local CUstreamCaptureMode capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

CUresult cuCtxGetDevice(CUdevice *device)
{
    *device = 0;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetId(CUcontext context, unsigned long long *id)
{
    *id = 1;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int size, CUdevice device)
{
    snprintf(name, (size_t)size, "Fake GPU");
    return CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status)
{
    bool is_capturing = stream && ((fake_stream *)stream)->is_capturing;
    *status = is_capturing ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
    return CUDA_SUCCESS;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode)
{
    CUstreamCaptureMode earlier = capture_mode;
    capture_mode = *mode;
    *mode = earlier;
    return CUDA_SUCCESS;
}

CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *properties)
{
    assert(capture_mode == CU_STREAM_CAPTURE_MODE_RELAXED);
    *pool = (CUmemoryPool)&borrowed_workspaces;
    return CUDA_SUCCESS;
}

CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value)
{
    return CUDA_SUCCESS;
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr *address, size_t bytes, CUmemoryPool pool,
                                 CUstream stream)
{
    assert(capture_mode == CU_STREAM_CAPTURE_MODE_RELAXED);
    assert(!stream || !((fake_stream *)stream)->is_capturing);
    *address = (CUdeviceptr)malloc(bytes);
    borrowed_workspaces++;
    return CUDA_SUCCESS;
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream)
{
    void *data;
    memcpy((void *)&data, &address, sizeof data);
    assert(stream == last_call.stream || last_call.workspace != data);
    free(data);
    borrowed_workspaces--;
    return CUDA_SUCCESS;
}
/* NOLINTEND(misc-unused-parameters) */
