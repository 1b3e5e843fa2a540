/* CUDA streams, their events, and the copies and built-in kernels that are queued in them. */
#include <stdlib.h>

#include "core/backends/cuda/state.h"

enum { BLOCK_THREADS = 128, BLOCKS_PER_SM = 64 };

bool bb_cuda_stream_open(bb_stream *stream, bool non_blocking, bb_error *error)
{
    const bb_driver *driver = bb_driver_of(stream->device);
    bb_gpu_stream *state = stream->state = calloc(1, sizeof *state);
    if (!state)
        return bb_fail(error, BB_NO_MEMORY, "out of host memory");
    CUstream made = NULL;
    bool ok = BB_DRIVER(driver, error, cuStreamCreate, &made,
                        non_blocking ? CU_STREAM_NON_BLOCKING : CU_STREAM_DEFAULT);
    stream->native = made;
    for (int i = 0; ok && i < BB_EVENTS; i++)
        ok = BB_DRIVER(driver, error, cuEventCreate, &state->events[i], CU_EVENT_DEFAULT);
    return ok;
}

void bb_cuda_stream_close(bb_stream *stream)
{
    const bb_driver *driver = bb_driver_of(stream->device);
    for (int i = 0; i < BB_EVENTS && bb_gpu_stream_of(stream)->events[i]; i++)
        driver->cuEventDestroy(bb_gpu_stream_of(stream)->events[i]);
    if (bb_cuda_stream(stream)) {
        driver->cuStreamSynchronize(bb_cuda_stream(stream));
        driver->cuStreamDestroy(bb_cuda_stream(stream));
    }
    if (bb_gpu_stream_of(stream)->clock_samples)
        driver->cuMemFreeHost(bb_gpu_stream_of(stream)->clock_samples);
    free(stream->state);
}

bool bb_cuda_copy(bb_stream *stream, void *to, const void *from, size_t bytes, bb_error *error)
{
    return BB_DRIVER(bb_driver_of(stream->device), error, cuMemcpyAsync, (CUdeviceptr)to,
                     (CUdeviceptr)from, bytes, bb_cuda_stream(stream));
}

bool bb_cuda_launch(bb_stream *stream, const bb_job *job, bb_job_stats *stats, bb_error *error)
{
    const bb_gpu *gpu = bb_gpu_of(stream->device);
    int64_t blocks = bb_min(bb_divide_up(job->count, BLOCK_THREADS),
                            (int64_t)stream->device->info.processors * BLOCKS_PER_SM);
    void *arguments[] = {(void *)job->description, (void *)&job->first, (void *)&job->count,
                         &stats};
    return blocks == 0 ||
           BB_DRIVER(&gpu->driver, error, cuLaunchKernel, gpu->kernels[job->kind], (unsigned)blocks,
                     1, 1, BLOCK_THREADS, 1, 1, 0, bb_cuda_stream(stream), arguments, NULL);
}

bool bb_cuda_event_record(bb_stream *stream, int index, bb_error *error)
{
    return BB_DRIVER(bb_driver_of(stream->device), error, cuEventRecord,
                     bb_gpu_stream_of(stream)->events[index], bb_cuda_stream(stream));
}

bool bb_cuda_event_query(bb_stream *stream, int index, bool *done, bb_error *error)
{
    const bb_driver *driver = bb_driver_of(stream->device);
    CUresult result = index == BB_ALL_WORK
                          ? driver->cuStreamQuery(bb_cuda_stream(stream))
                          : driver->cuEventQuery(bb_gpu_stream_of(stream)->events[index]);
    *done = result == CUDA_SUCCESS;
    return result == CUDA_ERROR_NOT_READY || bb_driver_check(driver, result, "a kernel", error);
}

bool bb_cuda_event_elapsed(bb_stream *stream, int from, int to, double *seconds, bb_error *error)
{
    float milliseconds = 0;
    bool ok =
        BB_DRIVER(bb_driver_of(stream->device), error, cuEventElapsedTime, &milliseconds,
                  bb_gpu_stream_of(stream)->events[from], bb_gpu_stream_of(stream)->events[to]);
    *seconds = 1e-3 * milliseconds;
    return ok;
}
