/* Does in plain C what own_code.lua does from a script. It shares no code with blasbench.
 *
 *     sequence graph REPEATS   times a graph that has REPEATS copies of a sequence of 20 calls, and
 *                              prints the median microseconds of one sequence
 *     sequence copy BYTES      prints the median GB/s of a copy from pageable memory to the GPU */
#include <algorithm>
#include <chrono>
#include <cublas_v2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <vector>

#include "must.h"

static const int n = 128, SAMPLES = 101, LAUNCHES = 10, COPIES = 9;

static double median(std::vector<double> values)
{
    std::sort(values.begin(), values.end());
    return values[values.size() / 2];
}

static float *uniform(int length)
{
    std::vector<float> values(length);
    for (float &value : values)
        value = (float)(2 * drand48() - 1);
    float *data;
    MUST(cudaMalloc(&data, length * sizeof(float)));
    MUST(cudaMemcpy(data, values.data(), length * sizeof(float), cudaMemcpyHostToDevice));
    return data;
}

static double time_graph(int repeats)
{
    const size_t workspace_bytes = 32 << 20;
    const cublasOperation_t N = CUBLAS_OP_N;
    const float one = 1, half = 0.5f, zero = 0;
    float *A = uniform(n * n), *B = uniform(n * n), *C = uniform(n * n);
    float *x = uniform(n), *y = uniform(n);
    cudaStream_t stream;
    cublasHandle_t handle;
    void *workspace;
    MUST(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    MUST(cudaMalloc(&workspace, workspace_bytes));
    MUST(cublasCreate(&handle));
    MUST(cublasSetStream(handle, stream));
    MUST(cublasSetWorkspace(handle, workspace, workspace_bytes));

    cudaGraph_t graph;
    cudaGraphExec_t executable;
    MUST(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
    for (int i = 0; i < 5 * repeats; i++) {
        MUST(cublasSgemm(handle, N, N, n, n, n, &one, A, n, B, n, &zero, C, n));
        MUST(cublasSgemv(handle, N, n, n, &one, C, n, x, 1, &zero, y, 1));
        MUST(cublasSaxpy(handle, n, &half, x, 1, y, 1));
        MUST(cublasSscal(handle, n, &half, y, 1));
    }
    MUST(cudaStreamEndCapture(stream, &graph));
    MUST(cudaGraphInstantiate(&executable, graph, 0));

    /* The launch before the first event keeps the GPU busy while the others are queued. */
    cudaEvent_t start, stop;
    MUST(cudaEventCreate(&start));
    MUST(cudaEventCreate(&stop));
    std::vector<double> samples;
    for (int sample = 0; sample < SAMPLES; sample++) {
        MUST(cudaGraphLaunch(executable, stream));
        MUST(cudaEventRecord(start, stream));
        for (int i = 0; i < LAUNCHES; i++)
            MUST(cudaGraphLaunch(executable, stream));
        MUST(cudaEventRecord(stop, stream));
        MUST(cudaEventSynchronize(stop));
        float milliseconds;
        MUST(cudaEventElapsedTime(&milliseconds, start, stop));
        samples.push_back(1e3 * milliseconds / LAUNCHES / repeats);
    }
    return median(samples);
}

static double time_copy(size_t bytes)
{
    std::vector<char> source(bytes, 1);
    void *destination;
    MUST(cudaMalloc(&destination, bytes));
    std::vector<double> rates;
    for (int i = 0; i < COPIES; i++) {
        auto start = std::chrono::steady_clock::now();
        MUST(cudaMemcpy(destination, source.data(), bytes, cudaMemcpyHostToDevice));
        MUST(cudaDeviceSynchronize());
        std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
        rates.push_back(1e-9 * bytes / seconds.count());
    }
    return median(rates);
}

int main(int argc, char **argv)
{
    if (argc == 3 && strcmp(argv[1], "graph") == 0) {
        printf("%.7g\n", time_graph(atoi(argv[2])));
    } else if (argc == 3 && strcmp(argv[1], "copy") == 0) {
        printf("%.7g\n", time_copy(atol(argv[2])));
    } else {
        fputs("usage: sequence graph REPEATS | copy BYTES\n", stderr);
        return 2;
    }
    return 0;
}
