/* A kernel whose time is proportional to STEPS. Its result does not depend on STEPS, because the
 * recurrence reaches its fixed point long before the end. */
template <int STEPS> __global__ void chain(float *x)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float value = x[i];
#pragma unroll 10
    for (int step = 0; step < STEPS; step++)
        value = fmaf(value, 0.5f, 1);
    x[i] = value;
}
