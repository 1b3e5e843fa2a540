// Is make_int3 faster than assigning the three fields?
//   blasbench kernels scripts/examples/int3.cu with_make by_field \
//       --grid 1024 --block 64 --arg int3:640Ki
#include "cuda_runtime.h"

__global__ void with_make(int3 *out)
{
    int thread = blockIdx.x * blockDim.x + threadIdx.x;
    for (int i = 0; i < 10; i++)
        out[i * gridDim.x * blockDim.x + thread] = make_int3(thread, i, thread + i);
}

__global__ void by_field(int3 *out)
{
    int thread = blockIdx.x * blockDim.x + threadIdx.x;
    for (int i = 0; i < 10; i++) {
        int3 value;
        value.x = thread;
        value.y = i;
        value.z = thread + i;
        out[i * gridDim.x * blockDim.x + thread] = value;
    }
}

// blasbench ignores host code, so the file can also be a complete program.
int main()
{
    int3 *out;
    cudaMalloc(&out, 10 * 1024 * 64 * sizeof(int3));
    with_make<<<1024, 64>>>(out);
    by_field<<<1024, 64>>>(out);
    return cudaDeviceSynchronize();
}
