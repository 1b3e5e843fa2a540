/* The small kernels that help with timing: they sample the SM clock, wait, or shuffle the block
 * scheduler. */
#include "core/backends/cuda/state.h"

enum { SHUFFLE_BLOCK_THREADS = 128, SHUFFLE_BLOCKS_PER_SM = 32 };

static bool launch_one_thread(bb_stream *stream, CUfunction kernel, void *argument, bb_error *error)
{
    return BB_DRIVER(bb_driver_of(stream->device), error, cuLaunchKernel, kernel, 1, 1, 1, 1, 1, 1,
                     0, bb_cuda_stream(stream), &argument, NULL);
}

bool bb_cuda_sample_clock(bb_stream *stream, int event, bb_error *error)
{
    bb_gpu_stream *state = stream->state;
    if (!state->clock_samples &&
        !stream->device->backend->allocate(stream->device, BB_EVENTS * sizeof *state->clock_samples,
                                           true, (void **)&state->clock_samples, error))
        return false;
    bb_clock_sample *sample = &state->clock_samples[event];
    if (!launch_one_thread(stream, bb_gpu_of(stream->device)->sample_clock, (void *)&sample, error))
        return false;
    return bb_cuda_event_record(stream, event, error);
}

/* An implausible clock is reported as unknown. It occurs when a profiler replays kernels, or when
 * the GPU was idle between the samples. */
double bb_cuda_clock_mhz(bb_stream *stream, int from, int to)
{
    const bb_clock_sample *first = &bb_gpu_stream_of(stream)->clock_samples[from],
                          *last = &bb_gpu_stream_of(stream)->clock_samples[to];
    double mhz = 1e3 * (double)(last->cycles - first->cycles) /
                 (double)(last->nanoseconds - first->nanoseconds);
    bool plausible = mhz > 100 && mhz < 2 * stream->device->info.max_clock_mhz;
    return first->sm_id == last->sm_id && plausible ? mhz : 0;
}

bool bb_cuda_delay_kernel(bb_stream *stream, double seconds, bb_error *error)
{
    int64_t cycles = (int64_t)(seconds * 1e6 * stream->device->info.max_clock_mhz);
    return launch_one_thread(stream, bb_gpu_of(stream->device)->delay_kernel, &cycles, error);
}

/* The GPU assigns blocks to its groups of SMs round-robin, starting where the previous kernel
 * stopped. A kernel that is repeated keeps stopping at the same position. Only a kernel with more
 * blocks than fit at once randomizes that position, because its last blocks go to whichever SM has
 * room first. */
bool bb_cuda_shuffle_scheduler(bb_stream *stream, bb_error *error)
{
    bb_gpu *gpu = bb_gpu_of(stream->device);
    uint64_t sm_count = (uint64_t)stream->device->info.processors;
    uint64_t blocks =
        SHUFFLE_BLOCKS_PER_SM * sm_count + bb_hash(0, gpu->shuffle_count++) % (2 * sm_count);
    int64_t cycles = 0;
    void *arguments[] = {&cycles};
    return BB_DRIVER(&gpu->driver, error, cuLaunchKernel, gpu->delay_kernel, (unsigned)blocks, 1, 1,
                     SHUFFLE_BLOCK_THREADS, 1, 1, 0, bb_cuda_stream(stream), arguments, NULL);
}
