/* cuBLASLt's descriptors for a call. */
#ifndef BB_BACKENDS_CUDA_CUBLASLT_DESC_H
#define BB_BACKENDS_CUDA_CUBLASLT_DESC_H

#include "core/backends/cuda/state.h"

enum { BB_LT_A, BB_LT_B, BB_LT_C, BB_LT_D, BB_LT_MATRICES };

typedef struct {
    const bb_cublas *blas;
    cublasStatus_t status; /* of the first step that failed; later ones are skipped */
    cublasLtMatrixLayout_t layout[BB_LT_MATRICES];
    cublasLtMatmulDesc_t matmul;
    cublasLtMatrixTransformDesc_t transform;
    void *emulation;
    cublasLtMatmulPreference_t preference;
} bb_lt_descriptors;

/* Describes a call of gemm or transform, and returns the status. Release it even after a failure.
 */
cublasStatus_t bb_lt_create_descriptors(bb_lt_descriptors *lt, const bb_handle *handle,
                                        const bb_call *call);
void bb_lt_destroy_descriptors(bb_lt_descriptors *lt);

/* Gives a product's descriptor the addresses of the bias, the scales and the like. */
void bb_lt_set_pointers(bb_lt_descriptors *lt, const bb_call *call);

/* The slot of one of the four matrices; D is the call's output. */
bb_slot bb_lt_slot(const bb_call *call, int matrix);

cublasComputeType_t bb_lt_compute(const int64_t *value);

/* In bytes and up to 256, of every member of an operand. */
uint32_t bb_lt_alignment(const bb_call *call, bb_slot slot);

/* Makes the algorithm that the call gives in full, for descriptors that are ready. */
bool bb_lt_set_algorithm(bb_lt_descriptors *lt, bb_prepared *prepared, const bb_call *call,
                         cublasLtMatmulAlgo_t *made, bb_error *error);

int bb_lt_families(const bb_handle *handle, const bb_call *call, bb_algo_family *families);

/* Sets the prepared call's `algorithm` and `splits` from what the heuristic gave. */
void bb_lt_describe_algorithm(const bb_cublas *blas, const cublasLtMatmulHeuristicResult_t *choice,
                              bb_prepared *prepared);

#endif
