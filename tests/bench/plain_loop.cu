/* Times cublasLtMatmul or cublasSaxpy in a plain loop. It shares no code with blasbench.
 *
 *     plain_loop saxpy N WARMUP CALLS
 *     plain_loop CODE M N K TRANSA TRANSB FAST_ACCUM SECONDS
 *     plain_loop CODE M N K TRANSA TRANSB FAST_ACCUM WARMUP CALLS
 *
 * It takes the heuristic's first algorithm, 32 MiB of workspace, uniform data and beta = 0, and
 * prints GFLOP/s over the last three quarters of the time, or over the calls after the warm-up. */
#include <cublasLt.h>
#include <cublas_v2.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "must.h"

static const struct code {
    const char *name;
    cudaDataType in, c, d, scale;
    cublasComputeType_t compute;
} codes[] = {
    {"bisb_imma", CUDA_R_8I, CUDA_R_8I, CUDA_R_8I, CUDA_R_32F, CUBLAS_COMPUTE_32I},
    {"hsh", CUDA_R_16F, CUDA_R_16F, CUDA_R_16F, CUDA_R_32F, CUBLAS_COMPUTE_32F},
    {"tst", CUDA_R_16BF, CUDA_R_16BF, CUDA_R_16BF, CUDA_R_32F, CUBLAS_COMPUTE_32F},
    {"sss", CUDA_R_32F, CUDA_R_32F, CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F},
    {"sss_fast_tf32", CUDA_R_32F, CUDA_R_32F, CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F_FAST_TF32},
    {"ddd", CUDA_R_64F, CUDA_R_64F, CUDA_R_64F, CUDA_R_64F, CUBLAS_COMPUTE_64F},
    {"qqssq", CUDA_R_8F_E4M3, CUDA_R_16BF, CUDA_R_8F_E4M3, CUDA_R_32F, CUBLAS_COMPUTE_32F},
};

static __global__ void fill(void *data, cudaDataType type, size_t count, size_t seed)
{
    size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count)
        return;
    unsigned long long x = i + (seed << 40);
    for (int round = 0; round < 3; round++)
        x = (x ^ x >> 32) * 0xd6e8feb86659fd93ULL;
    double value = (double)(x >> 11) / (1ULL << 52) - 1;
    if (type == CUDA_R_8I)
        ((signed char *)data)[i] = (signed char)rint(127 * value);
    else if (type == CUDA_R_8F_E4M3)
        ((__nv_fp8_e4m3 *)data)[i] = __nv_fp8_e4m3(value);
    else if (type == CUDA_R_16F)
        ((__half *)data)[i] = __double2half(value);
    else if (type == CUDA_R_16BF)
        ((__nv_bfloat16 *)data)[i] = __double2bfloat16(value);
    else if (type == CUDA_R_32F)
        ((float *)data)[i] = (float)value;
    else
        ((double *)data)[i] = value;
}

struct matrix {
    void *data;
    cublasLtMatrixLayout_t layout;
};

static matrix make(cudaDataType type, size_t rows, size_t columns, size_t seed)
{
    matrix made;
    MUST(cudaMalloc(&made.data, rows * columns * sizeof(double)));
    fill<<<(rows * columns + 255) / 256, 256>>>(made.data, type, rows * columns, seed);
    MUST(cublasLtMatrixLayoutCreate(&made.layout, type, rows, columns, rows));
    return made;
}

/* Returns the seconds that each call after the warm-up took. */
template <typename Call> static double loop(Call call, int warmup, int calls)
{
    cudaEvent_t start, stop;
    MUST(cudaEventCreate(&start));
    MUST(cudaEventCreate(&stop));
    for (int i = 0; i < warmup + calls; i++) {
        if (i == warmup)
            MUST(cudaEventRecord(start));
        call();
    }
    float milliseconds;
    MUST(cudaEventRecord(stop));
    MUST(cudaEventSynchronize(stop));
    MUST(cudaEventElapsedTime(&milliseconds, start, stop));
    return 1e-3 * milliseconds / calls;
}

static int time_saxpy(int n, int warmup, int calls)
{
    cublasHandle_t handle;
    MUST(cublasCreate(&handle));
    float *x = (float *)make(CUDA_R_32F, n, 1, 1).data,
          *y = (float *)make(CUDA_R_32F, n, 1, 2).data;
    const float alpha = 1;
    auto call = [&] { MUST(cublasSaxpy(handle, n, &alpha, x, 1, y, 1)); };
    printf("%.7g\n", 2e-9 * n / loop(call, warmup, calls));
    return 0;
}

int main(int argc, char **argv)
{
    if (argc == 5 && strcmp(argv[1], "saxpy") == 0)
        return time_saxpy(atoi(argv[2]), atoi(argv[3]), atoi(argv[4]));
    const code *chosen = NULL;
    for (const code &candidate : codes)
        if ((argc == 9 || argc == 10) && strcmp(candidate.name, argv[1]) == 0)
            chosen = &candidate;
    if (!chosen) {
        fputs("usage: plain_loop CODE M N K TRANSA TRANSB FAST_ACCUM SECONDS | WARMUP CALLS\n",
              stderr);
        return 2;
    }
    size_t m = atol(argv[2]), n = atol(argv[3]), k = atol(argv[4]);
    int transa = *argv[5] == 'T', transb = *argv[6] == 'T';
    signed char fast = strcmp(argv[7], "true") == 0;
    matrix a = make(chosen->in, transa ? k : m, transa ? m : k, 1);
    matrix b = make(chosen->in, transb ? n : k, transb ? k : n, 2);
    matrix c = make(chosen->c, m, n, 3);
    matrix d = chosen->d == chosen->c ? c : make(chosen->d, m, n, 4);

    cublasLtHandle_t handle;
    cublasLtMatmulDesc_t operation;
    cublasLtMatmulPreference_t preference;
    cublasLtMatmulHeuristicResult_t first;
    void *workspace;
    size_t workspace_bytes = 32 << 20;
    int found;
    MUST(cudaMalloc(&workspace, workspace_bytes));
    MUST(cublasLtCreate(&handle));
    MUST(cublasLtMatmulDescCreate(&operation, chosen->compute, chosen->scale));
    MUST(cublasLtMatmulDescSetAttribute(operation, CUBLASLT_MATMUL_DESC_TRANSA, &transa, 4));
    MUST(cublasLtMatmulDescSetAttribute(operation, CUBLASLT_MATMUL_DESC_TRANSB, &transb, 4));
    MUST(cublasLtMatmulDescSetAttribute(operation, CUBLASLT_MATMUL_DESC_FAST_ACCUM, &fast, 1));
    MUST(cublasLtMatmulPreferenceCreate(&preference));
    MUST(cublasLtMatmulPreferenceSetAttribute(preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                                              &workspace_bytes, sizeof workspace_bytes));
    MUST(cublasLtMatmulAlgoGetHeuristic(handle, operation, a.layout, b.layout, c.layout, d.layout,
                                        preference, 1, &first, &found));
    MUST(found != 1);

    const float single_one = 1;
    const double double_one = 1, zero = 0;
    const void *alpha = chosen->scale == CUDA_R_64F ? (const void *)&double_one : &single_one;
    auto call = [&] {
        MUST(cublasLtMatmul(handle, operation, alpha, a.data, a.layout, b.data, b.layout, &zero,
                            c.data, c.layout, d.data, d.layout, &first.algo, workspace,
                            workspace_bytes, 0));
    };
    int quarter = argc == 9 ? 1 + (int)(atof(argv[8]) / loop(call, 2, 6) / 4) : 0;
    double seconds =
        quarter ? loop(call, quarter, 3 * quarter) : loop(call, atoi(argv[8]), atoi(argv[9]));
    printf("%.7g\n", 2e-9 * m * n * k / seconds);
    return 0;
}
