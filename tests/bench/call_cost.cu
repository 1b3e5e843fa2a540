/* The peer for the cost of a handle's method: the same small calls from C.
 *
 *     call_cost CALLS ROUNDS
 *
 * For each routine, prints the least time that the host spent on a call in any round, in us. */
#include <cublas_v2.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static double now(void)
{
    timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

int main(int argc, char **argv)
{
    const int n = 16, bytes = n * n * sizeof(float);
    const size_t workspace_bytes = 32 << 20;
    float *a, *b, *c, *workspace, one = 1, zero = 0;
    cublasHandle_t handle;
    if (argc != 3 || cublasCreate(&handle) || cudaMalloc(&a, bytes) || cudaMalloc(&b, bytes) ||
        cudaMalloc(&c, bytes) || cudaMalloc(&workspace, workspace_bytes) ||
        cudaMemset(a, 0, bytes) || cudaMemset(b, 0, bytes) ||
        cublasSetWorkspace(handle, workspace, workspace_bytes)) {
        fputs("usage: call_cost CALLS ROUNDS, on a GPU\n", stderr);
        return 2;
    }
    int calls = atoi(argv[1]), failed = 0;
    auto report = [&](const char *name, auto call) {
        double least = 1e9;
        for (int round = 0; round < atoi(argv[2]); round++) {
            double start = now();
            for (int i = 0; i < calls; i++)
                failed |= call();
            double spent = now() - start;
            least = spent < least ? spent : least;
            failed |= cudaDeviceSynchronize();
        }
        printf("%s %.4f\n", name, 1e6 * least / calls);
    };
    const cublasOperation_t N = CUBLAS_OP_N;
    report("saxpy", [&] { return cublasSaxpy(handle, n, &one, a, 1, b, 1); });
    report("sgemv", [&] { return cublasSgemv(handle, N, n, n, &one, a, n, b, 1, &zero, c, 1); });
    report("sgemm",
           [&] { return cublasSgemm(handle, N, N, n, n, n, &one, a, n, b, n, &zero, c, n); });
    return failed != 0;
}
