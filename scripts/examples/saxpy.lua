-- Compares a vectorised saxpy kernel with cuBLAS. Both get the same operands, check and timing.
local bb = require "blasbench"

local opt = bb.options { n = { { 1 << 26 }, "elements" } }

local saxpy4 = bb.kernel {
  source = [[
__global__ void saxpy4(long n, float alpha, const float *__restrict__ x, float *__restrict__ y)
{
    long i = 4 * (blockIdx.x * (long)blockDim.x + threadIdx.x);
    if (i + 4 <= n) {
        float4 a = *(const float4 *)(x + i), b = *(float4 *)(y + i);
        *(float4 *)(y + i) = {alpha * a.x + b.x, alpha * a.y + b.y, alpha * a.z + b.z,
                              alpha * a.w + b.w};
    } else {
        for (; i < n; i++)
            y[i] += alpha * x[i];
    }
}]],
  args = { "n", "alpha", "x", "y" },
  block = { 128, 256, 1024 },
  grid = function(case)
    return bb.cover(case.block, case.n / 4)
  end,
}

return bb.sweep { routine = "saxpy", n = opt.n, impl = { "cublas", saxpy4 } }
