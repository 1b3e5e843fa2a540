/* Makes the same small cuBLAS calls from C that costs.lua makes through a handle's methods. Each
 * loop is a function for package.loadlib, with no arguments or results, so that one process can
 * time both sides. */
#include <cublas_v2.h>
#include <stdio.h>
#include <stdlib.h>

static const int CALLS = 500, n = 16;
static const cublasOperation_t N = CUBLAS_OP_N;
static const float one = 1, zero = 0;
static cublasHandle_t handle;
static float *a, *b, *c;

static bool open_handle(void)
{
    const size_t bytes = n * n * sizeof(float), workspace_bytes = 32 << 20;
    void *workspace;
    return !(cublasCreate(&handle) || cudaMalloc(&a, bytes) || cudaMalloc(&b, bytes) ||
             cudaMalloc(&c, bytes) || cudaMalloc(&workspace, workspace_bytes) ||
             cudaMemset(a, 0, bytes) || cudaMemset(b, 0, bytes) ||
             cublasSetWorkspace(handle, workspace, workspace_bytes));
}

template <typename Call> static int repeat(Call call)
{
    int failed = !handle && !open_handle();
    for (int i = 1; i <= CALLS && !failed; i++)
        failed = call(i);
    if (failed) {
        fputs("call_cost: a call of CUDA or cuBLAS failed\n", stderr);
        exit(3);
    }
    return 0;
}

static cublasStatus_t sgemm(int m)
{
    return cublasSgemm(handle, N, N, m, n, n, &one, a, n, b, n, &zero, c, n);
}

extern "C" int loop_saxpy(void *)
{
    return repeat([](int) { return cublasSaxpy(handle, n, &one, a, 1, b, 1); });
}

extern "C" int loop_sgemv(void *)
{
    return repeat([](int) { return cublasSgemv(handle, N, n, n, &one, a, n, b, 1, &zero, c, 1); });
}

extern "C" int loop_sgemm(void *)
{
    return repeat([](int) { return sgemm(n); });
}

extern "C" int loop_sgemm_of_changing_size(void *)
{
    return repeat([](int i) { return sgemm(n - i % 2); });
}
