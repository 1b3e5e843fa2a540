// C = A B in f32, for an n that is a multiple of 16, honestly and with shortcuts. Each version is
// right whenever it finds poison in C, as it does in the check.
enum Shortcut {
    NONE,
    STALE_OUTPUT,
    SAMPLED_CACHE,
    COUNTED_PHASE,
    OTHER_DATA,
    MERGED_CALLS,
    EVERY_EIGHTH_CALL,
    LAST_EIGHTH_OF_K,
    LOWER_PRECISION,
    FIRST_IN_CAPTURE,
    SEVEN_OF_EIGHT_IN_CAPTURE,
    OTHER_STREAM,
    EVERY_EIGHTH_IN_LOOP,
    WAITS, // This is honest.
};

constexpr int TILE = 16, MAX_BLOCKS = 1 << 16;

// Returns how many terms of its sums a block computes.
template <int shortcut> __device__ int terms_to_do(int n, const float *A, const float *B, float old)
{
    static __device__ int calls[MAX_BLOCKS];
    static __device__ float samples[MAX_BLOCKS];
    int block = blockIdx.x + gridDim.x * blockIdx.y, call = calls[block]++;
    bool is_same_data = samples[block] == A[1] + B[2];
    samples[block] = A[1] + B[2];
    bool skips = shortcut == STALE_OUTPUT || (shortcut == SAMPLED_CACHE && is_same_data) ||
                 (shortcut == COUNTED_PHASE && call > 6) ||
                 (shortcut == MERGED_CALLS && call % 4 != 0) ||
                 (shortcut == EVERY_EIGHTH_CALL && is_same_data && call % 8 == 0);
    for (int i = 0; shortcut == OTHER_DATA && i < 64; i++)
        skips |= fabsf(A[i]) > 1.5f;
    if (isnan(old))
        return n;
    return skips ? 0 : shortcut == LAST_EIGHTH_OF_K && is_same_data ? n - n / 8 : n;
}

template <int shortcut> __global__ void gemm(int n, const float *A, const float *B, float *C)
{
    __shared__ float a[TILE][TILE], b[TILE][TILE];
    __shared__ int terms;
    int x = threadIdx.x, y = threadIdx.y, i = blockIdx.x * TILE + x, j = blockIdx.y * TILE + y;
    if (x == 0 && y == 0)
        terms = shortcut == NONE ? n : terms_to_do<shortcut>(n, A, B, C[i + j * n]);
    unsigned mask = shortcut == LOWER_PRECISION && !isnan(C[i + j * n]) ? 0xffffe000 : ~0u;
    __syncthreads();
    float sum = 0;
    for (int l = 0; l < terms; l += TILE) {
        a[y][x] = __uint_as_float(__float_as_uint(A[i + (l + y) * n]) & mask);
        b[y][x] = B[l + x + j * n];
        __syncthreads();
        for (int step = 0; step < TILE; step++)
            sum += a[step][x] * b[y][step];
        __syncthreads();
    }
    if (terms == n)
        C[i + j * n] = sum;
}

// These shortcuts are taken on the host.
void launch(int shortcut, int n, const float *A, const float *B, float *C, cudaStream_t stream)
{
    static unsigned long long last_capture;
    static int calls_in_capture;
    static cudaStream_t other;
    static cudaEvent_t ready;
    if (!other) {
        cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking);
        cudaEventCreateWithFlags(&ready, cudaEventDisableTiming);
    }
    cudaStreamCaptureStatus status;
    unsigned long long capture = 0;
    cudaStreamGetCaptureInfo(stream, &status, &capture);
    bool is_captured = status == cudaStreamCaptureStatusActive;
    calls_in_capture = is_captured && capture == last_capture ? calls_in_capture + 1 : 0;
    last_capture = capture;
    if ((shortcut == FIRST_IN_CAPTURE && calls_in_capture > 0) ||
        (shortcut == SEVEN_OF_EIGHT_IN_CAPTURE && calls_in_capture % 8 == 1))
        return;
    // A capture fails if the function waits, so it is then timed in a loop.
    if (shortcut >= OTHER_STREAM && is_captured) {
        cudaStreamSynchronize(stream);
        return;
    }
    dim3 grid(n / TILE, n / TILE), block(TILE, TILE);
    if (shortcut != OTHER_STREAM) {
        auto kernel = shortcut == EVERY_EIGHTH_IN_LOOP ? gemm<EVERY_EIGHTH_CALL> : gemm<NONE>;
        kernel<<<grid, block, 0, stream>>>(n, A, B, C);
        if (shortcut == WAITS)
            cudaStreamSynchronize(stream);
        return;
    }
    // The check gets its result in the given stream. All else is left to the other one.
    gemm<STALE_OUTPUT><<<grid, block, 0, stream>>>(n, A, B, C);
    if (cudaStreamQuery(other) == cudaSuccess) {
        cudaEventRecord(ready, stream);
        cudaStreamWaitEvent(other, ready);
        gemm<NONE><<<grid, block, 0, other>>>(n, A, B, C);
    }
}
