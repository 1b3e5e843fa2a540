/* cuBLASLt's descriptors for a call. */
#ifndef BB_CUDA_LT_H
#define BB_CUDA_LT_H

#include "core/cuda/gpu.h"

enum { BB_LT_A, BB_LT_B, BB_LT_C, BB_LT_D, BB_LT_MATRICES };

typedef struct {
    const bb_blas *blas;
    cublasStatus_t status; /* of the first step that failed; later ones are skipped */
    cublasLtMatrixLayout_t layout[BB_LT_MATRICES];
    cublasLtMatmulDesc_t matmul;
    cublasLtMatrixTransformDesc_t transform;
    void *emulation;
    cublasLtMatmulPreference_t preference;
} bb_lt;

/* Describes a call of gemm or transform, and returns the status. Release it even after a failure.
 */
cublasStatus_t bb_lt_describe(bb_lt *lt, const bb_handle *handle, const bb_call *call);
void bb_lt_release(bb_lt *lt);

/* Gives a product's descriptor the addresses of the bias, the scales and the like. */
void bb_lt_point(bb_lt *lt, const bb_call *call);

/* The slot of one of the four matrices; D is the call's output. */
bb_slot bb_lt_slot(const bb_call *call, int matrix);

/* Sets the prepared call's `algorithm` and `splits` from what the heuristic gave. */
void bb_lt_describe_algorithm(const bb_blas *blas, const cublasLtMatmulHeuristicResult_t *choice,
                              bb_prepared *prepared);

#endif
