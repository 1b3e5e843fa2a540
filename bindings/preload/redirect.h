/* Makes a program's call with the winner of the tuning, if it has one. */
#ifndef BB_PRELOAD_REDIRECT_H
#define BB_PRELOAD_REDIRECT_H

#include "bindings/preload/signature.h"

/* These return true, and the call's status, if they have made the call. Otherwise nothing has been
 * queued, and the caller must pass the call on. */
bool bb_redirect_gemm(bb_library *library, const bb_gemm_arguments *call, cublasStatus_t *status);
bool bb_redirect_matmul(bb_library *library, const bb_matmul_arguments *call,
                        cublasStatus_t *status);

/* A program limits the reduction schemes of split-K in its queries of the heuristic, and a call of
 * cublasLtMatmul does not show that. So each such limit holds for all its later calls. */
void bb_limit_reduction_schemes(uint32_t mask);

#endif
