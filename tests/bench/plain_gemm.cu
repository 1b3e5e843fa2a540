// A plain program for the benchmark of `blasbench apply`. It prints five numbers:
//   - the wrong elements of one GEMM, hss TN 128 x 128 x 11528, whose default algorithm drops terms
//     in cuBLAS 13.1.0;
//   - the same for eight threads, each with its own handle and stream, half of them in a graph;
//   - the microseconds of three calls that no tuning changes: a classic one, one of cuBLASLt, and
//     one of cuBLASLt that has the shape of the first GEMM. They launch nothing, so that the time
//     is the host's alone.
#include <cublasLt.h>
#include <cublas_v2.h>
#include <cuda_fp16.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <thread>
#include <vector>

#include "must.h"

const int M = 128, N = 128, K = 11528, THREADS = 8, WORKSPACE_BYTES = 32 << 20;

static cublasStatus_t gemm(cublasHandle_t handle, int m, const __half *a, const __half *b, float *c)
{
    const float one = 1, zero = 0;
    return cublasGemmEx(handle, CUBLAS_OP_T, CUBLAS_OP_N, m, N, K, &one, a, CUDA_R_16F, K, b,
                        CUDA_R_16F, K, &zero, c, CUDA_R_32F, M, CUBLAS_COMPUTE_32F,
                        CUBLAS_GEMM_DEFAULT);
}

static __half *filled(int columns, float value)
{
    std::vector<__half> host((size_t)K * columns, __float2half(value));
    __half *device;
    MUST(cudaMalloc(&device, host.size() * sizeof(__half)));
    MUST(cudaMemcpy(device, host.data(), host.size() * sizeof(__half), cudaMemcpyHostToDevice));
    MUST(cudaStreamSynchronize(0));
    return device;
}

// Every element of the result must be K times the factor. Returns how many are not.
static int count_wrong(const __half *a, const __half *b, int factor, int rounds, bool in_graph)
{
    cublasHandle_t handle;
    cudaStream_t stream;
    float *c;
    void *workspace;
    MUST(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    MUST(cudaMalloc(&c, M * N * sizeof(float)));
    MUST(cublasCreate(&handle));
    MUST(cublasSetStream(handle, stream));
    cudaGraphExec_t executable = nullptr;
    if (in_graph) {
        cudaGraph_t graph;
        MUST(cudaMalloc(&workspace, WORKSPACE_BYTES));
        MUST(cublasSetWorkspace(handle, workspace, WORKSPACE_BYTES));
        MUST(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
        MUST(gemm(handle, M, a, b, c));
        MUST(cudaStreamEndCapture(stream, &graph));
        MUST(cudaGraphInstantiate(&executable, graph, 0));
    }
    int wrong = 0;
    std::vector<float> result(M * N);
    for (int round = 0; round < rounds; round++) {
        MUST(cudaMemsetAsync(c, 0, M * N * sizeof(float), stream));
        if (in_graph)
            MUST(cudaGraphLaunch(executable, stream));
        else
            MUST(gemm(handle, M, a, b, c));
        MUST(cudaMemcpyAsync(result.data(), c, M * N * sizeof(float), cudaMemcpyDefault, stream));
        MUST(cudaStreamSynchronize(stream));
        wrong += M * N - (int)std::count(result.begin(), result.end(), (float)(K * factor));
    }
    return wrong;
}

template <typename Function> static double microseconds_of(Function function)
{
    const int CALLS = 20000;
    double fastest = 1e9;
    for (int round = 0; round < 10; round++) {
        auto start = std::chrono::steady_clock::now();
        for (int call = 0; call < CALLS; call++)
            function();
        std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
        fastest = std::min(fastest, time.count() / CALLS);
    }
    return fastest;
}

// B has a row too few, so cuBLASLt refuses the call.
static double refused_matmul_microseconds(cublasLtHandle_t handle, int m, __half *data)
{
    const float one = 1, zero = 0;
    const cublasOperation_t transposed = CUBLAS_OP_T;
    cublasLtMatmulDesc_t matmul;
    cublasLtMatrixLayout_t a, b, c;
    MUST(cublasLtMatmulDescCreate(&matmul, CUBLAS_COMPUTE_32F, CUDA_R_32F));
    MUST(cublasLtMatmulDescSetAttribute(matmul, CUBLASLT_MATMUL_DESC_TRANSA, &transposed,
                                        sizeof transposed));
    MUST(cublasLtMatrixLayoutCreate(&a, CUDA_R_16F, K, m, K));
    MUST(cublasLtMatrixLayoutCreate(&b, CUDA_R_16F, K - 1, N, K));
    MUST(cublasLtMatrixLayoutCreate(&c, CUDA_R_32F, m, N, m));
    return microseconds_of([&] {
        cublasStatus_t result = cublasLtMatmul(handle, matmul, &one, data, a, data, b, &zero, data,
                                               c, data, c, nullptr, nullptr, 0, 0);
        MUST(result == CUBLAS_STATUS_SUCCESS); // This exits if the call was accepted.
    });
}

int main(int argc, char **)
{
    __half *a = filled(M, 1);
    std::vector<const __half *> b;
    for (int factor = 1; factor <= THREADS; factor++)
        b.push_back(filled(N, (float)factor));
    printf("%d ", count_wrong(a, b[0], 1, 1, false));
    // With an argument, it makes only the first call, so that a trace stays short.
    if (argc > 1)
        return 0;
    std::atomic<int> wrong(0);
    std::vector<std::thread> threads;
    for (int i = 0; i < THREADS; i++)
        threads.emplace_back([&, i] { wrong += count_wrong(a, b[i], i + 1, 200, i % 2); });
    for (std::thread &thread : threads)
        thread.join();
    cublasHandle_t handle;
    MUST(cublasCreate(&handle));
    printf("%d %.3f %.3f %.3f\n", wrong.load(),
           microseconds_of([&] { MUST(gemm(handle, 0, a, a, (float *)a)); }),
           refused_matmul_microseconds((cublasLtHandle_t)handle, M / 2, a),
           refused_matmul_microseconds((cublasLtHandle_t)handle, M, a));
}
