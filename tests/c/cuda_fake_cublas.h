/* What the fake cuBLAS tells its client. */
#ifndef BB_TESTS_CUDA_FAKE_CUBLAS_H
#define BB_TESTS_CUDA_FAKE_CUBLAS_H

#include <cublasLt.h>
#include <cublas_v2.h>
#include <stdbool.h>

typedef struct {
    bool is_capturing;
} fake_stream;

/* The last call of this thread that reached the library. */
typedef struct {
    int algo_id; /* It is -1 for a classic call, and 0 for the algorithm of the client. */
    void *workspace;
    cudaStream_t stream;
} fake_call;

fake_call *fake_last_call(void);

/* Returns how many workspaces have been taken from a memory pool and not given back. */
int fake_borrowed_workspaces(void);

#endif
