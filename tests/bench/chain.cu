/* Its work is in proportion to STEPS, but its result is not: each chain has long since settled. */
template <int STEPS> __global__ void chain(float *x)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float value = x[i];
#pragma unroll 10
    for (int step = 0; step < STEPS; step++)
        value = fmaf(value, 0.5f, 1);
    x[i] = value;
}
