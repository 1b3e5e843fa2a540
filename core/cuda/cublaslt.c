/* The implementation "cublaslt": cublasLtMatmul, with the heuristic's first algorithm. */
#include <stdlib.h>

#include "core/cuda/gpu.h"

enum { A, B, C, D, OPERANDS };

typedef struct {
    const bb_blas *blas;
    cublasLtMatmulDesc_t operation;
    cublasLtMatrixLayout_t layout[OPERANDS];
    cublasLtMatmulPreference_t preference;
    cublasLtMatmulHeuristicResult_t choice;
} matmul;

static bb_slot slot_of(const bb_call *call, int operand)
{
    return operand == D ? bb_call_output(call) : (bb_slot)(BB_SLOT_A + operand);
}

static cublasStatus_t describe_operation(matmul *m, const bb_call *call)
{
    const int64_t *value = call->value;
    const struct {
        cublasLtMatmulDescAttributes_t name;
        int32_t value;
    } attributes[] = {
        {CUBLASLT_MATMUL_DESC_TRANSA, (int32_t)value[BB_KEY_transa]},
        {CUBLASLT_MATMUL_DESC_TRANSB, (int32_t)value[BB_KEY_transb]},
        {CUBLASLT_MATMUL_DESC_POINTER_MODE, (int32_t)value[BB_KEY_pointer_mode]},
        {CUBLASLT_MATMUL_DESC_SM_COUNT_TARGET, (int32_t)value[BB_KEY_sm_count]},
    };
    cublasStatus_t status = m->blas->cublasLtMatmulDescCreate(
        &m->operation, bb_cuda_compute(value[BB_KEY_compute]), bb_cuda_type(bb_scale_type(value)));
    for (size_t i = 0; !status && i < sizeof attributes / sizeof *attributes; i++)
        status = m->blas->cublasLtMatmulDescSetAttribute(m->operation, attributes[i].name,
                                                         &attributes[i].value, sizeof(int32_t));
    int8_t fast = 1;
    if (!status && value[BB_KEY_fast_accum])
        status = m->blas->cublasLtMatmulDescSetAttribute(
            m->operation, CUBLASLT_MATMUL_DESC_FAST_ACCUM, &fast, sizeof fast);
    for (int operand = A; !status && operand < OPERANDS; operand++) {
        const bb_matrix *matrix = &call->operand[slot_of(call, operand)];
        status = m->blas->cublasLtMatrixLayoutCreate(
            &m->layout[operand], bb_cuda_type(matrix->type), (uint64_t)bb_stored_rows(matrix),
            (uint64_t)bb_stored_columns(matrix), matrix->step);
    }
    return status;
}

/* The heuristic takes operands to be aligned to 256 bytes, as the pool's are. */
static cublasStatus_t choose_algorithm(matmul *m, const bb_handle *handle)
{
    uint64_t workspace = (uint64_t)handle->workspace_bytes;
    uint32_t reductions = handle->value[BB_KEY_reduction] == BB_REDUCTION_COMPUTE
                              ? CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE
                              : CUBLASLT_REDUCTION_SCHEME_MASK;
    int found = 0;
    cublasStatus_t status = m->blas->cublasLtMatmulPreferenceCreate(&m->preference);
    if (!status)
        status = m->blas->cublasLtMatmulPreferenceSetAttribute(
            m->preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &workspace, sizeof workspace);
    if (!status)
        status = m->blas->cublasLtMatmulPreferenceSetAttribute(
            m->preference, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, &reductions,
            sizeof reductions);
    if (!status)
        status = m->blas->cublasLtMatmulAlgoGetHeuristic(handle->state, m->operation, m->layout[A],
                                                         m->layout[B], m->layout[C], m->layout[D],
                                                         m->preference, 1, &m->choice, &found);
    return !status && found == 0 ? CUBLAS_STATUS_NOT_SUPPORTED : status;
}

/* The number of partial sums that the algorithm keeps in the result's type. */
static int64_t narrow_splits(const matmul *m)
{
    int32_t splits = 0;
    uint32_t scheme = CUBLASLT_REDUCTION_SCHEME_NONE;
    size_t written;
    m->blas->cublasLtMatmulAlgoConfigGetAttribute(&m->choice.algo, CUBLASLT_ALGO_CONFIG_SPLITK_NUM,
                                                  &splits, sizeof splits, &written);
    m->blas->cublasLtMatmulAlgoConfigGetAttribute(
        &m->choice.algo, CUBLASLT_ALGO_CONFIG_REDUCTION_SCHEME, &scheme, sizeof scheme, &written);
    bool narrow = scheme == CUBLASLT_REDUCTION_SCHEME_INPLACE ||
                  scheme == CUBLASLT_REDUCTION_SCHEME_OUTPUT_TYPE;
    return narrow && splits > 1 ? splits : 0;
}

static bool prepare(bb_prepared *prepared, const bb_call *call, bb_error *error)
{
    if (call->routine != &bb_routines[BB_ROUTINE_gemm])
        return bb_fail(error, BB_UNSUPPORTED, "cublaslt runs gemm alone; use impl=cublas");
    /* The heuristic offers an algorithm for this, whose launch then fails. */
    if (bb_span(&call->operand[BB_SLOT_C]) == 0)
        return bb_fail(error, BB_UNSUPPORTED, "cublaslt needs m and n to be at least 1");
    static const bb_key classic[] = {BB_KEY_math, BB_KEY_atomics, BB_KEY_emulation};
    for (size_t i = 0; i < sizeof classic / sizeof *classic; i++)
        if (call->value[classic[i]] != bb_keys[classic[i]].standard)
            return bb_fail(error, BB_UNSUPPORTED, "cublaslt has no %s setting; use impl=cublas",
                           bb_keys[classic[i]].name);
    matmul *m = calloc(1, sizeof *m);
    if (!m)
        return bb_fail(error, BB_FAILED, "out of host memory");
    m->blas = &bb_gpu_of(prepared->handle->device)->blas;
    prepared->state = m;
    prepared->symbol = "cublasLtMatmul";
    if (!bb_blas_check_call(prepared, call, describe_operation(m, call), error) ||
        !bb_blas_check_call(prepared, call, choose_algorithm(m, prepared->handle), error))
        return false;
    prepared->splits = narrow_splits(m);
    return true;
}

static bool run(bb_prepared *prepared, const bb_call *call, bb_error *error)
{
    const matmul *m = prepared->state;
    const bb_handle *handle = prepared->handle;
    void *const *data = call->data;
    cublasStatus_t status = m->blas->cublasLtMatmul(
        handle->state, m->operation, data[BB_SLOT_alpha], data[BB_SLOT_A], m->layout[A],
        data[BB_SLOT_B], m->layout[B], data[BB_SLOT_beta], data[BB_SLOT_C], m->layout[C],
        data[slot_of(call, D)], m->layout[D], &m->choice.algo, handle->workspace,
        (size_t)handle->workspace_bytes, bb_cuda_stream(handle->stream));
    return bb_blas_check_call(prepared, call, status, error);
}

static void release(bb_prepared *prepared)
{
    matmul *m = prepared->state;
    if (!m)
        return;
    if (m->preference)
        m->blas->cublasLtMatmulPreferenceDestroy(m->preference);
    for (int operand = A; operand < OPERANDS; operand++)
        if (m->layout[operand])
            m->blas->cublasLtMatrixLayoutDestroy(m->layout[operand]);
    if (m->operation)
        m->blas->cublasLtMatmulDescDestroy(m->operation);
    free(m);
}

const bb_impl bb_cublaslt_impl = {"cublaslt", false, prepare, run, release};
