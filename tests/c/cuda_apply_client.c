/* A program for the tests of `apply`. Each argument describes one call, as in "lt=1,n=4,beta=1".
 * For each, it prints how the call reached the fake cuBLAS:
 *
 *     classic, or lt      untouched
 *     a7                  with the algorithm of this id; then "own" or "pool" for its workspace
 *
 * Unless the argument says otherwise, the call is cublasSgemm TN of 16 x 8 x 32. */
#include <assert.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "tests/c/cuda_fake_cublas.h"

enum { M = 16, N = 8, K = 32, BUFFER_BYTES = 1 << 16, THREADS = 8 };

static long option(const char *words, const char *name, long default_value)
{
    size_t length = strlen(name);
    for (const char *word = words; word; word = strchr(word + 1, ',')) {
        const char *start = word + (*word == ',');
        if (strncmp(start, name, length) == 0 && start[length] == '=')
            return strtol(start + length + 1, NULL, 10);
    }
    return default_value;
}

#define OPTION(name, default_value) option(words, #name, default_value)

typedef struct {
    cublasHandle_t handle;
    cublasOperation_t transa;
    cudaDataType input_type, output_type;
    cublasComputeType_t compute;
    int m, n, k, lda, batch;
    long long stride_a;
    float alpha, beta;
    float *a, *b, *c, *d;
    char *workspace;
    size_t workspace_bytes;
    cudaStream_t stream;
} gemm;

static cublasStatus_t call_classic(const gemm *call, const char *words)
{
#define HEAD call->handle, call->transa, CUBLAS_OP_N, call->m, call->n, call->k, &call->alpha
    cudaDataType in = call->input_type, out = call->output_type;
    cublasGemmAlgo_t algo = (cublasGemmAlgo_t)OPTION(algo, CUBLAS_GEMM_DEFAULT);
    long long stride_b = (long long)call->k * call->n, stride_c = (long long)call->m * call->n;
    if (OPTION(ex, 0) && call->batch > 1)
        return cublasGemmStridedBatchedEx(HEAD, call->a, in, call->lda, call->stride_a, call->b, in,
                                          call->k, stride_b, &call->beta, call->c, out, call->m,
                                          stride_c, call->batch, call->compute, algo);
    if (OPTION(ex, 0))
        return cublasGemmEx(HEAD, call->a, in, call->lda, call->b, in, call->k, &call->beta,
                            call->c, out, call->m, call->compute, algo);
    if (call->batch > 1)
        return cublasSgemmStridedBatched(HEAD, call->a, call->lda, call->stride_a, call->b, call->k,
                                         stride_b, &call->beta, call->c, call->m, stride_c,
                                         call->batch);
    if (OPTION(typed, 0))
        return cublasSgemmEx(HEAD, call->a, in, call->lda, call->b, in, call->k, &call->beta,
                             call->c, out, call->m);
    if (OPTION(int64, 0))
        return cublasSgemm_64(HEAD, call->a, call->lda, call->b, call->k, &call->beta, call->c,
                              call->m);
    return cublasSgemm(HEAD, call->a, call->lda, call->b, call->k, &call->beta, call->c, call->m);
}

static void set_attribute(cublasLtMatmulDesc_t matmul, int attribute, long value, size_t bytes)
{
    cublasStatus_t status = cublasLtMatmulDescSetAttribute(matmul, attribute, &value, bytes);
    assert(status == CUBLAS_STATUS_SUCCESS);
}

static cublasLtMatmulDesc_t describe_matmul(const gemm *call, const char *words)
{
    cublasLtMatmulDesc_t matmul;
    cublasLtMatmulDescCreate(&matmul, call->compute, CUDA_R_32F);
#define SET(name, value, bytes) set_attribute(matmul, CUBLASLT_MATMUL_DESC_##name, value, bytes)
    SET(TRANSA, call->transa, 4);
    SET(POINTER_MODE, OPTION(pointer_mode, 0), 4);
    SET(SM_COUNT_TARGET, OPTION(sm_count, 0), 4);
    SET(FAST_ACCUM, OPTION(fast_accum, 0), 1);
    SET(EPILOGUE, OPTION(epilogue, CUBLASLT_EPILOGUE_DEFAULT), 4);
    SET(BIAS_POINTER, OPTION(bias, 0), 8);
    SET(BIAS_DATA_TYPE, OPTION(bias_type, -1), 4);
    SET(A_SCALE_POINTER, OPTION(scales, 0), 8);
    SET(B_SCALE_POINTER, OPTION(scales, 0), 8);
    if (OPTION(scale_mode, 0)) {
        set_attribute(matmul, 31, OPTION(scale_mode, 0), 4);
        set_attribute(matmul, 32, OPTION(scale_mode, 0), 4);
    }
    return matmul;
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static cublasStatus_t call_lt(const gemm *call, const char *words, long repeats)
{
    uint32_t mask = (uint32_t)OPTION(reductions, CUBLASLT_REDUCTION_SCHEME_MASK);
    cublasLtMatmulPreference_t preference;
    cublasLtMatmulPreferenceCreate(&preference);
    cublasLtMatmulPreferenceSetAttribute(preference, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
                                         &mask, sizeof mask);
    cublasLtMatmulPreferenceDestroy(preference);

    cublasLtMatmulDesc_t matmul = describe_matmul(call, words);
    cublasLtMatrixLayout_t a, b, c;
    cublasLtMatrixLayoutCreate(&a, call->input_type, call->k, call->m, call->lda);
    cublasLtMatrixLayoutCreate(&b, call->input_type, call->k, call->n, call->k);
    cublasLtMatrixLayoutCreate(&c, call->output_type, call->m, call->n, call->m);
    cublasLtMatmulAlgo_t own_algo = {0};
    cublasStatus_t status = CUBLAS_STATUS_SUCCESS;
    for (long repeat = 0; repeat < repeats; repeat++)
        status = cublasLtMatmul((cublasLtHandle_t)call->handle, matmul, &call->alpha, call->a, a,
                                call->b, b, &call->beta, call->c, c, call->d, c, &own_algo,
                                call->workspace, call->workspace_bytes, call->stream);
    cublasLtMatrixLayoutDestroy(a);
    cublasLtMatrixLayoutDestroy(b);
    cublasLtMatrixLayoutDestroy(c);
    cublasLtMatmulDescDestroy(matmul);
    return status;
}

/* `memory` has room for A, B, C, D and a workspace. */
static gemm set_up(const char *words, char *memory, fake_stream *stream)
{
    gemm call = {.transa = (cublasOperation_t)OPTION(transa, CUBLAS_OP_T),
                 .input_type = (cudaDataType)OPTION(input, CUDA_R_32F),
                 .output_type = (cudaDataType)OPTION(output, CUDA_R_32F),
                 .compute = (cublasComputeType_t)OPTION(compute, CUBLAS_COMPUTE_32F),
                 .m = M,
                 .n = (int)OPTION(n, N),
                 .k = K,
                 .lda = (int)OPTION(lda, K),
                 .batch = (int)OPTION(batch, 1),
                 .stride_a = OPTION(stride_a, (long)M * K),
                 .alpha = (float)OPTION(alpha, 1),
                 .beta = (float)OPTION(beta, 0),
                 .a = (float *)memory,
                 .b = (float *)(memory + BUFFER_BYTES + OPTION(offset_b, 0)),
                 .c = (float *)(memory + 2L * BUFFER_BYTES),
                 .d = (float *)(memory + (2 + OPTION(out_of_place, 0)) * BUFFER_BYTES),
                 .workspace = memory + 4L * BUFFER_BYTES,
                 .workspace_bytes = (size_t)OPTION(workspace, 0),
                 .stream = (cudaStream_t)stream};
    stream->is_capturing = OPTION(capture, 0);
    cublasCreate(&call.handle);
    cublasSetStream(call.handle, call.stream);
    if (OPTION(workspace, -1) >= 0)
        cublasSetWorkspace(call.handle, call.workspace, call.workspace_bytes);
    if (OPTION(stream_again, 0))
        cublasSetStream(call.handle, call.stream);
    cublasSetMathMode(call.handle, (cublasMath_t)OPTION(math, 0));
    cublasSetPointerMode(call.handle, (cublasPointerMode_t)OPTION(pointer_mode, 0));
    cublasSetSmCountTarget(call.handle, (int)OPTION(sm_count, 0));
    return call;
}

static char *allocate_memory(void)
{
    return memset(aligned_alloc(256, 5L * BUFFER_BYTES), 0, 5L * BUFFER_BYTES);
}

static void report_one_call(const char *words)
{
    char *memory = allocate_memory();
    fake_stream stream;
    gemm call = set_up(words, memory, &stream);
    cublasHandle_t handle = call.handle;
    if (OPTION(no_handle, 0))
        call.handle = NULL;
    cublasStatus_t status = OPTION(lt, 0) ? call_lt(&call, words, 1) : call_classic(&call, words);
    const fake_call *last = fake_last_call();
    if (status != CUBLAS_STATUS_SUCCESS) {
        printf("status %d\n", status);
    } else if (last->algo_id <= 0) {
        puts(last->algo_id < 0 ? "classic" : "lt");
    } else {
        const char *source = last->workspace == call.workspace ? " own" : " pool";
        printf("a%d%s\n", last->algo_id, last->workspace ? source : "");
    }
    assert(status != CUBLAS_STATUS_SUCCESS || last->stream == call.stream);
    cublasDestroy(handle);
    free(memory);
}

/* Prints the microseconds of a call, which the fake library itself does next to nothing for. */
static void time_calls(const char *words)
{
    enum { REPEATS = 1000000 };
    char *memory = allocate_memory();
    fake_stream stream;
    gemm call = set_up(words, memory, &stream);
    call_lt(&call, words, 1);
    double start = now();
    if (OPTION(lt, 0))
        call_lt(&call, words, REPEATS);
    else
        for (int repeat = 0; repeat < REPEATS; repeat++)
            cublasSgemm(call.handle, call.transa, CUBLAS_OP_N, M, call.n, K, &call.alpha, call.a,
                        call.lda, call.b, K, &call.beta, call.c, M);
    printf("%.4f\n", 1e6 * (now() - start) / REPEATS);
    free(memory);
}

/* Each thread multiplies its own numbers. It returns non-null if every result was right. */
static void *multiply_often(void *argument)
{
    static _Atomic int thread_count;
    int number = ++thread_count;
    const char *words = number % 2 ? "" : "workspace=4096";
    char *memory = allocate_memory();
    fake_stream stream;
    gemm call = set_up(words, memory, &stream);
    bool is_right = true;
    for (int round = 0; round < 200; round++) {
        for (int i = 0; i < M * K; i++)
            call.a[i] = (float)number;
        for (int i = 0; i < K * N; i++)
            call.b[i] = (float)round;
        call_classic(&call, words);
        for (int i = 0; i < M * N; i++)
            is_right &= call.c[i] == (float)(K * number * round);
    }
    cublasDestroy(call.handle);
    free(memory);
    return is_right ? argument : NULL;
}

static void run_threads(void)
{
    pthread_t threads[THREADS];
    int right = 0;
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, multiply_often, threads);
    for (int i = 0; i < THREADS; i++) {
        void *result;
        pthread_join(threads[i], &result);
        right += result != NULL;
    }
    printf("%d right\n", right);
}

static void print_version(void)
{
    size_t version = cublasLtGetVersion();
    printf("cuBLAS %zu.%zu.%zu\n", version / 10000, version / 100 % 100, version % 100);
}

int run_client(int count, char **arguments)
{
    for (int i = 0; i < count; i++) {
        const char *words = arguments[i];
        if (OPTION(threads, 0))
            run_threads();
        else if (OPTION(timed, 0))
            time_calls(words);
        else if (OPTION(version, 0))
            print_version();
        else
            report_one_call(words);
    }
    return fake_borrowed_workspaces();
}
