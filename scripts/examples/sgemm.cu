// C = alpha A B + beta C, column-major. As in BLAS, C is not read if beta is 0.
__device__ void finish(float *c, float product, float beta)
{
    *c = beta == 0 ? product : product + beta * *c;
}

__global__ void naive(int m, int n, int k, float alpha, const float *A, int lda, const float *B,
                      int ldb, float beta, float *C, int ldc)
{
    long i = blockIdx.x * blockDim.x + threadIdx.x, j = blockIdx.y * blockDim.y + threadIdx.y;
    if (i >= m || j >= n)
        return;
    float sum = 0;
    for (long l = 0; l < k; l++)
        sum += A[i + l * lda] * B[l + j * ldb];
    finish(&C[i + j * ldc], alpha * sum, beta);
}

#ifndef TILE
#define TILE 16
#endif

__global__ void tiled(int m, int n, int k, float alpha, const float *A, int lda, const float *B,
                      int ldb, float beta, float *C, int ldc)
{
    __shared__ float a[TILE][TILE], b[TILE][TILE];
    int x = threadIdx.x, y = threadIdx.y;
    long i = blockIdx.x * TILE + x, j = blockIdx.y * TILE + y;
    float sum = 0;
    for (long l = 0; l < k; l += TILE) {
        a[y][x] = i < m && l + y < k ? A[i + (l + y) * lda] : 0;
        b[y][x] = j < n && l + x < k ? B[l + x + j * ldb] : 0;
        __syncthreads();
        for (int step = 0; step < TILE; step++)
            sum += a[step][x] * b[y][step];
        __syncthreads();
    }
    if (i < m && j < n)
        finish(&C[i + j * ldc], alpha * sum, beta);
}
