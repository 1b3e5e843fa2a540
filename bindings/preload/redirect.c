#include "bindings/preload/redirect.h"

#include "bindings/preload/counts.h"
#include "bindings/preload/winners.h"
#include "bindings/preload/workspace.h"

static _Atomic uint32_t lt_reduction_schemes = CUBLASLT_REDUCTION_SCHEME_MASK;

void bb_limit_reduction_schemes(uint32_t mask)
{
    atomic_fetch_and(&lt_reduction_schemes, mask);
}

/* Returns false if the library refuses the algorithm, which it does before it queues any work. */
static bool run(const bb_library *library, const bb_matmul_arguments *call, const bb_winner *winner,
                cublasStatus_t *status)
{
    *status = library->blas.cublasLtMatmul(
        call->handle, call->matmul, call->alpha, call->data[BB_LT_A], call->layout[BB_LT_A],
        call->data[BB_LT_B], call->layout[BB_LT_B], call->beta, call->data[BB_LT_C],
        call->layout[BB_LT_C], (void *)call->data[BB_LT_D], call->layout[BB_LT_D], &winner->algo,
        call->workspace, call->workspace_bytes, call->stream);
    if (bb_is_unsupported_status(*status))
        return false;
    bb_count(BB_CALLS_CHANGED);
    return true;
}

bool bb_redirect_matmul(bb_library *library, const bb_matmul_arguments *call,
                        cublasStatus_t *status)
{
    bb_count(BB_CALLS_SEEN);
    bool is_described = call->handle && call->matmul && call->layout[BB_LT_A] &&
                        call->layout[BB_LT_B] && call->layout[BB_LT_D];
    if (!is_described || !bb_library_open_lt(library) || bb_current_tuned_gpu() < 0)
        return false;
    bb_winner *winner = bb_first_winner(library, bb_shape_of_matmul(library, call));
    if (!winner)
        return false;
    bb_signature signature = bb_signature_of_matmul(library, call);
    bb_winner_request request = {call->handle, call->alpha, call->beta, lt_reduction_schemes};
    winner = bb_choose_winner(winner, &signature, &request);
    if (!winner)
        return false;
    while (winner && winner->workspace_bytes > (call->workspace ? call->workspace_bytes : 0))
        winner = bb_choose_winner(winner->next, &signature, &request);
    if (!winner) {
        bb_count(BB_CALLS_WITHOUT_WORKSPACE);
        return false;
    }
    return run(library, call, winner, status);
}

/* Returns the winner from `first` on that fits a classic call, apart from its workspace. */
static bb_winner *choose_for_gemm(const bb_library *library, const bb_gemm_arguments *call,
                                  bb_winner *first)
{
    cublasMath_t math;
    bb_signature signature;
    if (!first || library->cublasGetMathMode(call->handle, &math) != CUBLAS_STATUS_SUCCESS ||
        !bb_signature_of_gemm(library, call, math, &signature))
        return NULL;
    /* cuBLASLt accepts a classic handle as its own. */
    bb_winner_request request = {(cublasLtHandle_t)call->handle, call->alpha, call->beta,
                                 CUBLASLT_REDUCTION_SCHEME_MASK};
    if (math & CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION)
        request.reduction_schemes = CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE;
    return bb_choose_winner(first, &signature, &request);
}

bool bb_redirect_gemm(bb_library *library, const bb_gemm_arguments *call, cublasStatus_t *status)
{
    bb_count(BB_CALLS_SEEN);
    if (!call->handle || !bb_library_open_classic(library))
        return false;
    int gpu = bb_current_tuned_gpu();
    if (gpu < 0)
        return false;
    const bb_winner *winner =
        choose_for_gemm(library, call, bb_first_winner(library, bb_shape_of_gemm(call)));
    CUstream stream;
    if (!winner || library->cublasGetStream_v2(call->handle, &stream) != CUBLAS_STATUS_SUCCESS)
        return false;
    bb_workspace workspace;
    while (winner && !bb_workspace_take(call->handle, gpu, stream, winner, &workspace))
        winner = choose_for_gemm(library, call, winner->next);
    if (!winner) {
        bb_count(BB_CALLS_WITHOUT_WORKSPACE);
        return false;
    }
    bb_matmul_arguments matmul = {
        (cublasLtHandle_t)call->handle,
        winner->descriptors.matmul,
        call->alpha,
        call->beta,
        {call->matrix[0].data, call->matrix[1].data, call->matrix[2].data, call->matrix[2].data},
        .workspace = workspace.data,
        .workspace_bytes = workspace.bytes,
        .stream = stream,
    };
    memcpy((void *)matmul.layout, (const void *)winner->descriptors.layout, sizeof matmul.layout);
    bool has_run = run(library, &matmul, winner, status);
    bb_workspace_give_back(stream, &workspace);
    return has_run;
}
