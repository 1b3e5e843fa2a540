/* The implementation "cublaslt": cublasLtMatmul and cublasLtMatrixTransform. */
#include <inttypes.h>
#include <stdlib.h>

#include "core/backends/cuda/cublaslt_desc.h"
#include "core/backends/cuda/unsupported.h"

typedef struct {
    bb_lt_descriptors lt;
    cublasLtMatmulAlgo_t algo;
} plan;

static cublasStatus_t ask_heuristic(bb_lt_descriptors *lt, const bb_handle *handle,
                                    const bb_call *call, int wanted,
                                    cublasLtMatmulHeuristicResult_t *list, int *found)
{
    *found = 0;
    cublasStatus_t status = bb_lt_create_descriptors(lt, handle, call);
    if (!status)
        status = lt->blas->cublasLtMatmulAlgoGetHeuristic(
            handle->state, lt->matmul, lt->layout[BB_LT_A], lt->layout[BB_LT_B],
            lt->layout[BB_LT_C], lt->layout[BB_LT_D], lt->preference, wanted, list, found);
    return !status && *found == 0 ? CUBLAS_STATUS_NOT_SUPPORTED : status;
}

/* Whether the library would take the call if one key had its default. */
static bool is_to_blame(const bb_handle *handle, const bb_call *call, bb_key key)
{
    bb_call plainer = *call;
    memset(plainer.operand, 0, sizeof plainer.operand);
    plainer.value[key] = bb_keys[key].default_value;
    if (key == BB_KEY_ascale)
        plainer.value[BB_KEY_bscale] = BB_SCALE_NONE;
    bb_error ignored;
    if (!bb_call_resolve(&plainer, &ignored) || plainer.value[key] == call->value[key])
        return false;
    bb_lt_descriptors lt;
    cublasLtMatmulHeuristicResult_t first;
    int found;
    ask_heuristic(&lt, handle, &plainer, 1, &first, &found);
    bb_lt_destroy_descriptors(&lt);
    return found > 0;
}

/* The keys that may make cuBLASLt refuse a call. A key that refines another comes first, since it
 * is the more exact cause. */
static const bb_key SUSPECTS[] = {
    BB_KEY_fast_accum,   BB_KEY_auxamax,  BB_KEY_amax,     BB_KEY_auxscale, BB_KEY_dscale,
    BB_KEY_cscale,       BB_KEY_bscale,   BB_KEY_ascale,   BB_KEY_ldaux,    BB_KEY_auxtype,
    BB_KEY_stridebias,   BB_KEY_biastype, BB_KEY_epilogue, BB_KEY_strided,  BB_KEY_ldd,
    BB_KEY_out_of_place, BB_KEY_pinned,   BB_KEY_stridec,  BB_KEY_strideb,  BB_KEY_stridea,
    BB_KEY_batch,        BB_KEY_order,    BB_KEY_math};

static bb_key find_culprit(const bb_handle *handle, const bb_call *call)
{
    for (size_t i = 0; i < sizeof SUSPECTS / sizeof *SUSPECTS; i++)
        if (is_to_blame(handle, call, SUSPECTS[i]))
            return SUSPECTS[i];
    return BB_NO_KEY;
}

static bool refused(const bb_prepared *prepared, const bb_call *call, bb_error *error)
{
    bb_explain_unsupported(call, prepared->symbol, prepared->handle->device->info.capability,
                           find_culprit(prepared->handle, call), error);
    return false;
}

static bool choose_algorithm(bb_prepared *prepared, plan *made, const bb_call *call,
                             bb_error *error)
{
    int64_t rank = bb_max(1, call->value[BB_KEY_algo] - BB_RANKED);
    cublasLtMatmulHeuristicResult_t list[BB_MAX_RANKS];
    int found;
    cublasStatus_t status =
        ask_heuristic(&made->lt, prepared->handle, call, rank > 1 ? BB_MAX_RANKS : 1, list, &found);
    if (bb_is_unsupported_status(status))
        return refused(prepared, call, error);
    if (!bb_cublas_check(made->lt.blas, status, prepared->symbol, error))
        return false;
    if (rank > found)
        return bb_fail(error, BB_UNSUPPORTED,
                       "there is no algo=h%" PRId64 ": the heuristic's list ends at h%d", rank,
                       found);
    made->algo = list[rank - 1].algo;
    bb_lt_describe_algorithm(made->lt.blas, &list[rank - 1], prepared);
    return true;
}

static bool prepare(bb_prepared *prepared, const bb_call *call, bb_error *error)
{
    const int64_t *value = call->value;
    if (!bb_cublaslt_has(call->routine))
        return bb_fail(error, BB_UNSUPPORTED,
                       "cublaslt runs gemm and transform alone; use impl=cublas");
    /* The heuristic offers an algorithm for this, whose launch then fails. */
    if (bb_span(&call->operand[BB_SLOT_C]) == 0)
        return bb_fail(error, BB_UNSUPPORTED, "cublaslt needs m and n to be at least 1");
    if (value[BB_KEY_int64])
        return bb_fail(error, BB_UNSUPPORTED, "cublaslt has no _64 functions; use impl=cublas");
    bool compute_math =
        value[BB_KEY_math] == BB_MATH_PEDANTIC || value[BB_KEY_math] == BB_MATH_TF32;
    if (compute_math || value[BB_KEY_atomics])
        return bb_fail(error, BB_UNSUPPORTED, "cublaslt has no %s; use impl=cublas",
                       compute_math ? "math mode but the emulating ones, and takes compute instead"
                                    : "atomics setting");
    plan *made = prepared->state = calloc(1, sizeof *made);
    if (!made)
        return bb_fail(error, BB_FAILED, "out of host memory");
    if (call->routine == &bb_routines[BB_ROUTINE_transform]) {
        prepared->symbol = "cublasLtMatrixTransform";
        return bb_cublas_check_call(
            prepared, call, bb_lt_create_descriptors(&made->lt, prepared->handle, call), error);
    }
    prepared->symbol = "cublasLtMatmul";
    if (!bb_algo_is_full(value[BB_KEY_algo]))
        return choose_algorithm(prepared, made, call, error);
    return bb_cublas_check_call(prepared, call,
                                bb_lt_create_descriptors(&made->lt, prepared->handle, call),
                                error) &&
           bb_lt_set_algorithm(&made->lt, prepared, call, &made->algo, error);
}

static bool run(bb_prepared *prepared, const bb_call *call, bb_error *error)
{
    plan *made = prepared->state;
    bb_lt_descriptors *lt = &made->lt;
    if (lt->matmul && call->value[BB_KEY_cache] == BB_CACHE_COLD)
        bb_lt_set_pointers(lt, call); /* each call has another copy of them */
    const bb_handle *handle = prepared->handle;
    void *const *data = call->data;
    CUstream stream = bb_cuda_stream(handle->stream);
    cublasStatus_t status;
    if (lt->transform)
        status = lt->blas->cublasLtMatrixTransform(
            handle->state, lt->transform, data[BB_SLOT_alpha], data[BB_SLOT_A], lt->layout[BB_LT_A],
            data[BB_SLOT_beta], data[BB_SLOT_B], data[BB_SLOT_B] ? lt->layout[BB_LT_B] : NULL,
            data[BB_SLOT_C], lt->layout[BB_LT_C], stream);
    else
        status = lt->blas->cublasLtMatmul(
            handle->state, lt->matmul, data[BB_SLOT_alpha], data[BB_SLOT_A], lt->layout[BB_LT_A],
            data[BB_SLOT_B], lt->layout[BB_LT_B], data[BB_SLOT_beta], data[BB_SLOT_C],
            lt->layout[BB_LT_C], data[bb_call_output(call)], lt->layout[BB_LT_D], &made->algo,
            handle->workspace, (size_t)handle->workspace_bytes, stream);
    return bb_cublas_check_call(prepared, call, status, error);
}

static void release(bb_prepared *prepared)
{
    plan *made = prepared->state;
    if (made)
        bb_lt_destroy_descriptors(&made->lt);
    free(made);
}

const bb_impl bb_cublaslt_impl = {
    .name = "cublaslt",
    .prepare = prepare,
    .run = run,
    .release = release,
    .has_heuristic = true,
    .families = bb_lt_families,
};
