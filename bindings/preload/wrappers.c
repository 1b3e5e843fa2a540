/* The functions that take the place of cuBLAS's in a program. This file is compiled once for each
 * major version of cuBLAS, and exports its functions under that version alone. So a call reaches
 * the library that its caller was linked with, and a program with any other version is not touched.
 */
#include "bindings/preload/counts.h"
#include "bindings/preload/redirect.h"
#include "bindings/preload/workspace.h"

#ifndef BB_CUBLAS_MAJOR
#define BB_CUBLAS_MAJOR 13
#endif

#define QUOTED(text) #text
#define TEXT_OF(macro) QUOTED(macro)
#define JOINED(name, major) bb_##name##_##major
#define OWN_NAME(name, major) JOINED(name, major)
#define CLASSIC_VERSION "libcublas.so." TEXT_OF(BB_CUBLAS_MAJOR)
#define LT_VERSION "libcublasLt.so." TEXT_OF(BB_CUBLAS_MAJOR)

static bb_library library = {CLASSIC_VERSION, LT_VERSION};

/* cuBLAS makes some of its calls through cublasLtMatmul. Those are not the program's. */
static _Thread_local bool is_inside_cublas;

static void *real_function(void *_Atomic *cached, const char *name, const char *version)
{
    if (!*cached)
        *cached = bb_find_function(name, version);
    if (!*cached)
        bb_warn_once("cannot find the real %s in any loaded libcublas", name);
    return *cached;
}

/* clang-format off */

/* Starts the definition of a wrapper, in which `real` is the library's own function. The
 * declaration makes the build fail if the parameters differ from those in NVIDIA's header. */
#define WRAPPER(name, version, ...) \
    cublasStatus_t name(__VA_ARGS__); \
    __asm__(".symver " TEXT_OF(OWN_NAME(name, BB_CUBLAS_MAJOR)) "," #name "@" version); \
    __attribute__((visibility("default"))) \
    cublasStatus_t OWN_NAME(name, BB_CUBLAS_MAJOR)(__VA_ARGS__)
#define FIND_REAL(name, version) \
    static void *_Atomic cached; \
    __typeof__(name) *real = real_function(&cached, #name, version); \
    if (!real) \
        return CUBLAS_STATUS_NOT_INITIALIZED

/* Each form of GEMM has a list of parameters, a list of the same arguments, and a description as
 * bb_gemm_arguments. I is the type of its sizes, T that of its scalars, and `type` and `compute`
 * are what its name implies. */
#define HEAD(I, T) \
    cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb, I m, I n, I k, \
    const T *alpha
#define HEAD_ARGUMENTS handle, transa, transb, m, n, k, alpha

#define PLAIN(I, T) \
    HEAD(I, T), const T *A, I lda, const T *B, I ldb, const T *beta, __typeof__(T) *C, I ldc
#define PLAIN_ARGUMENTS HEAD_ARGUMENTS, A, lda, B, ldb, beta, C, ldc
#define PLAIN_CALL(type, compute) \
    {{A, type, lda}, {B, type, ldb}, {C, type, ldc}}, 1, compute, CUBLAS_GEMM_DEFAULT

#define STRIDED(I, T) \
    HEAD(I, T), const T *A, I lda, long long stride_a, const T *B, I ldb, long long stride_b, \
    const T *beta, __typeof__(T) *C, I ldc, long long stride_c, I batch_count
#define STRIDED_ARGUMENTS \
    HEAD_ARGUMENTS, A, lda, stride_a, B, ldb, stride_b, beta, C, ldc, stride_c, batch_count
#define STRIDED_CALL(type, compute) \
    {{A, type, lda, stride_a}, {B, type, ldb, stride_b}, {C, type, ldc, stride_c}}, batch_count, \
    compute, CUBLAS_GEMM_DEFAULT

#define TYPED(I, T) \
    HEAD(I, T), const void *A, cudaDataType a_type, I lda, const void *B, cudaDataType b_type, \
    I ldb, const T *beta, void *C, cudaDataType c_type, I ldc
#define TYPED_ARGUMENTS HEAD_ARGUMENTS, A, a_type, lda, B, b_type, ldb, beta, C, c_type, ldc
#define TYPED_CALL(type, compute) \
    {{A, a_type, lda}, {B, b_type, ldb}, {C, c_type, ldc}}, 1, compute, CUBLAS_GEMM_DEFAULT

#define EX(I, T) TYPED(I, T), cublasComputeType_t compute_type, cublasGemmAlgo_t algo
#define EX_ARGUMENTS TYPED_ARGUMENTS, compute_type, algo
#define EX_CALL(...) {{A, a_type, lda}, {B, b_type, ldb}, {C, c_type, ldc}}, 1, compute_type, algo

#define STRIDED_EX(I, T) \
    HEAD(I, T), const void *A, cudaDataType a_type, I lda, long long stride_a, const void *B, \
    cudaDataType b_type, I ldb, long long stride_b, const T *beta, void *C, cudaDataType c_type, \
    I ldc, long long stride_c, I batch_count, cublasComputeType_t compute_type, \
    cublasGemmAlgo_t algo
#define STRIDED_EX_ARGUMENTS \
    HEAD_ARGUMENTS, A, a_type, lda, stride_a, B, b_type, ldb, stride_b, beta, C, c_type, ldc, \
    stride_c, batch_count, compute_type, algo
#define STRIDED_EX_CALL(...) \
    {{A, a_type, lda, stride_a}, {B, b_type, ldb, stride_b}, {C, c_type, ldc, stride_c}}, \
    batch_count, compute_type, algo

#define GEMM_WITH_SIZES(name, FORM, I, T, ...) \
    WRAPPER(name, CLASSIC_VERSION, FORM(I, T)) \
    { \
        FIND_REAL(name, CLASSIC_VERSION); \
        if (is_inside_cublas) \
            return real(FORM##_ARGUMENTS); \
        bb_gemm_arguments call = {HEAD_ARGUMENTS, beta, FORM##_CALL(__VA_ARGS__)}; \
        cublasStatus_t status; \
        is_inside_cublas = true; \
        if (!bb_redirect_gemm(&library, &call, &status)) \
            status = real(FORM##_ARGUMENTS); \
        is_inside_cublas = false; \
        return status; \
    }
#define GEMM(name, form, ...) \
    GEMM_WITH_SIZES(name, form, int, __VA_ARGS__) \
    GEMM_WITH_SIZES(name##_64, form, int64_t, __VA_ARGS__)

/* NVIDIA's header declares the functions for f16 only in C++, so void serves as their type. */
GEMM(cublasHgemm, PLAIN, void, CUDA_R_16F, CUBLAS_COMPUTE_16F)
GEMM(cublasSgemm_v2, PLAIN, float, CUDA_R_32F, CUBLAS_COMPUTE_32F)
GEMM(cublasDgemm_v2, PLAIN, double, CUDA_R_64F, CUBLAS_COMPUTE_64F)
GEMM(cublasCgemm_v2, PLAIN, cuComplex, CUDA_C_32F, CUBLAS_COMPUTE_32F)
GEMM(cublasZgemm_v2, PLAIN, cuDoubleComplex, CUDA_C_64F, CUBLAS_COMPUTE_64F)
GEMM(cublasHgemmStridedBatched, STRIDED, void, CUDA_R_16F, CUBLAS_COMPUTE_16F)
GEMM(cublasSgemmStridedBatched, STRIDED, float, CUDA_R_32F, CUBLAS_COMPUTE_32F)
GEMM(cublasDgemmStridedBatched, STRIDED, double, CUDA_R_64F, CUBLAS_COMPUTE_64F)
GEMM(cublasCgemmStridedBatched, STRIDED, cuComplex, CUDA_C_32F, CUBLAS_COMPUTE_32F)
GEMM(cublasZgemmStridedBatched, STRIDED, cuDoubleComplex, CUDA_C_64F, CUBLAS_COMPUTE_64F)
GEMM(cublasSgemmEx, TYPED, float, CUDA_R_32F, CUBLAS_COMPUTE_32F)
GEMM(cublasCgemmEx, TYPED, cuComplex, CUDA_C_32F, CUBLAS_COMPUTE_32F)
GEMM(cublasGemmEx, EX, void, )
GEMM(cublasGemmStridedBatchedEx, STRIDED_EX, void, )

/* clang-format on */

WRAPPER(cublasSetWorkspace_v2, CLASSIC_VERSION, cublasHandle_t handle, void *data, size_t bytes)
{
    FIND_REAL(cublasSetWorkspace_v2, CLASSIC_VERSION);
    cublasStatus_t status = real(handle, data, bytes);
    if (status == CUBLAS_STATUS_SUCCESS)
        bb_workspace_note(handle, (bb_workspace){data, data ? bytes : 0, .is_set = true});
    return status;
}

/* Setting a handle's stream discards its workspace. */
WRAPPER(cublasSetStream_v2, CLASSIC_VERSION, cublasHandle_t handle, cudaStream_t stream)
{
    FIND_REAL(cublasSetStream_v2, CLASSIC_VERSION);
    bb_workspace_note(handle, (bb_workspace){0});
    return real(handle, stream);
}

WRAPPER(cublasDestroy_v2, CLASSIC_VERSION, cublasHandle_t handle)
{
    FIND_REAL(cublasDestroy_v2, CLASSIC_VERSION);
    bb_workspace_note(handle, (bb_workspace){0});
    return real(handle);
}

WRAPPER(cublasLtMatmul, LT_VERSION, cublasLtHandle_t handle, cublasLtMatmulDesc_t matmul,
        const void *alpha, const void *A, cublasLtMatrixLayout_t a_layout, const void *B,
        cublasLtMatrixLayout_t b_layout, const void *beta, const void *C,
        cublasLtMatrixLayout_t c_layout, void *D, cublasLtMatrixLayout_t d_layout,
        const cublasLtMatmulAlgo_t *algo, void *workspace, size_t workspace_bytes,
        cudaStream_t stream)
{
    FIND_REAL(cublasLtMatmul, LT_VERSION);
    bb_matmul_arguments call = {
        handle,    matmul,          alpha,
        beta,      {A, B, C, D},    {a_layout, b_layout, c_layout, d_layout},
        workspace, workspace_bytes, stream};
    cublasStatus_t status;
    if (!is_inside_cublas && bb_redirect_matmul(&library, &call, &status))
        return status;
    return real(handle, matmul, alpha, A, a_layout, B, b_layout, beta, C, c_layout, D, d_layout,
                algo, workspace, workspace_bytes, stream);
}

WRAPPER(cublasLtMatmulPreferenceSetAttribute, LT_VERSION, cublasLtMatmulPreference_t preference,
        cublasLtMatmulPreferenceAttributes_t attribute, const void *value, size_t bytes)
{
    FIND_REAL(cublasLtMatmulPreferenceSetAttribute, LT_VERSION);
    cublasStatus_t status = real(preference, attribute, value, bytes);
    if (status == CUBLAS_STATUS_SUCCESS && attribute == CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK)
        bb_limit_reduction_schemes(*(const uint32_t *)value);
    return status;
}
