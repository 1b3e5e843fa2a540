/* A signature is all that can be seen of a GEMM call, in cuBLASLt's terms, apart from its scalars
 * and its workspace. A call gets a winner only if their signatures are equal. */
#ifndef BB_PRELOAD_SIGNATURE_H
#define BB_PRELOAD_SIGNATURE_H

#include "bindings/preload/library.h"
#include "core/backends/cuda/cublaslt_desc.h"

/* The arguments of cublasLtMatmul, but for its algorithm. */
typedef struct {
    cublasLtHandle_t handle;
    cublasLtMatmulDesc_t matmul;
    const void *alpha, *beta;
    const void *data[BB_LT_MATRICES];
    cublasLtMatrixLayout_t layout[BB_LT_MATRICES];
    void *workspace;
    size_t workspace_bytes;
    CUstream stream;
} bb_matmul_arguments;

/* The arguments of a GEMM of the classic API, plain or strided. */
typedef struct {
    cublasHandle_t handle;
    cublasOperation_t transa, transb;
    int64_t m, n, k;
    const void *alpha, *beta;
    struct {
        const void *data;
        cudaDataType type;
        int64_t ld, stride;
    } matrix[3];
    int64_t batch_count;
    cublasComputeType_t compute;
    cublasGemmAlgo_t algo;
} bb_gemm_arguments;

/* The part of a signature that is quick to get, and that rules out nearly every other call. */
typedef struct {
    int64_t a_rows, a_columns, m, n; /* As they are stored. */
    int64_t a_type, epilogue;
    int64_t alignment; /* That of the least aligned matrix. */
} bb_shape;

enum { BB_LAYOUT_ATTRIBUTES = 9, BB_MATMUL_ATTRIBUTES = 39 };

/* The attributes are indexed by cuBLASLt's numbers for them. One that is a pointer only says
 * whether it is null, aligned or misaligned. */
typedef struct {
    int64_t layout[BB_LT_MATRICES][BB_LAYOUT_ATTRIBUTES];
    int64_t matmul[BB_MATMUL_ATTRIBUTES];
    int64_t alignment[3]; /* Of A, of B, and the lesser of C's and D's. It is at most 256. */
    int64_t is_in_place;
} bb_signature;

bb_shape bb_shape_of_matmul(const bb_library *library, const bb_matmul_arguments *call);
bb_shape bb_shape_of_gemm(const bb_gemm_arguments *call);

bb_signature bb_signature_of_matmul(const bb_library *library, const bb_matmul_arguments *call);

/* Returns false if the call asks for something that no call of cuBLASLt would honour. `math` is the
 * math mode of its handle. */
bool bb_signature_of_gemm(const bb_library *library, const bb_gemm_arguments *call,
                          cublasMath_t math, bb_signature *signature);

#endif
