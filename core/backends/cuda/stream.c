/* CUDA streams, their events, and the copies and built-in kernels that are queued in them. */
#include <stdlib.h>

#include "core/backends/cuda/state.h"

/* Each warp of a job's kernel ends with atomic operations on the job's statistics, so there are
 * only enough blocks to fill the GPU. */
enum { BLOCKS_PER_SM = 12 };

bool bb_cuda_stream_open(bb_stream *stream, bool non_blocking, bb_error *error)
{
    const bb_driver *driver = bb_driver_of(stream->device);
    bb_gpu_stream *state = stream->state = calloc(1, sizeof *state);
    if (!state)
        return bb_fail(error, BB_NO_MEMORY, "out of host memory");
    CUstream created = NULL;
    bool ok = BB_DRIVER(driver, error, cuStreamCreate, &created,
                        non_blocking ? CU_STREAM_NON_BLOCKING : CU_STREAM_DEFAULT);
    stream->native = state->own = created;
    if (!ok)
        return false;
    for (int i = 0; i <= BB_EVENTS; i++)
        if (!BB_DRIVER(driver, error, cuEventCreate, &state->events[i], CU_EVENT_DEFAULT))
            return false;
    return true;
}

void bb_cuda_stream_close(bb_stream *stream)
{
    const bb_driver *driver = bb_driver_of(stream->device);
    const bb_gpu_stream *state = bb_gpu_stream_of(stream);
    for (int i = 0; i <= BB_EVENTS; i++) {
        if (!state->events[i])
            break; /* Opening the stream failed before this event was created. */
        driver->cuEventDestroy(state->events[i]);
    }
    if (bb_cuda_stream(stream)) {
        driver->cuStreamSynchronize(bb_cuda_stream(stream));
        driver->cuStreamDestroy(bb_cuda_stream(stream));
    }
    if (state->clock_samples)
        driver->cuMemFreeHost(state->clock_samples);
    free(stream->state);
}

/* These calls fail only on a device that has had a fault, which the next wait reports. */
void bb_cuda_stream_use_default(bb_stream *stream, bool uses_default)
{
    const bb_driver *driver = bb_driver_of(stream->device);
    const bb_gpu_stream *state = bb_gpu_stream_of(stream);
    CUevent handover = state->events[BB_EVENTS];
    driver->cuEventRecord(handover, stream->native);
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): cuda.h defines this stream as a cast */
    stream->native = uses_default ? CU_STREAM_LEGACY : state->own;
    driver->cuStreamWaitEvent(stream->native, handover, 0);
}

bool bb_cuda_zero(bb_stream *stream, void *data, size_t bytes, size_t count, size_t pitch,
                  bb_error *error)
{
    const bb_driver *driver = bb_driver_of(stream->device);
    if (count == 1)
        return BB_DRIVER(driver, error, cuMemsetD8Async, (CUdeviceptr)data, 0, bytes,
                         bb_cuda_stream(stream));
    return BB_DRIVER(driver, error, cuMemsetD2D8Async, (CUdeviceptr)data, pitch, 0, bytes, count,
                     bb_cuda_stream(stream));
}

bool bb_cuda_copy(bb_stream *stream, void *to, const void *from, size_t bytes, bb_error *error)
{
    return BB_DRIVER(bb_driver_of(stream->device), error, cuMemcpyAsync, (CUdeviceptr)to,
                     (CUdeviceptr)from, bytes, bb_cuda_stream(stream));
}

bool bb_cuda_launch(bb_stream *stream, const bb_job *job, bb_job_stats *stats, bb_error *error)
{
    const bb_gpu *gpu = bb_gpu_of(stream->device);
    int64_t blocks = bb_min(bb_divide_up(job->count, BB_JOB_BLOCK_THREADS),
                            (int64_t)stream->device->info.processors * BLOCKS_PER_SM);
    void *arguments[] = {(void *)job->description, (void *)&job->first, (void *)&job->count,
                         &stats};
    if (blocks == 0)
        return true;
    return BB_DRIVER(&gpu->driver, error, cuLaunchKernel, gpu->kernels[job->kind], (unsigned)blocks,
                     1, 1, BB_JOB_BLOCK_THREADS, 1, 1, 0, bb_cuda_stream(stream), arguments, NULL);
}

bool bb_cuda_event_record(bb_stream *stream, int event, bb_error *error)
{
    return BB_DRIVER(bb_driver_of(stream->device), error, cuEventRecord,
                     bb_gpu_stream_of(stream)->events[event], bb_cuda_stream(stream));
}

bool bb_cuda_event_query(bb_stream *stream, int event, bool *done, bb_error *error)
{
    const bb_driver *driver = bb_driver_of(stream->device);
    CUresult result;
    if (event == BB_ALL_WORK)
        result = driver->cuStreamQuery(bb_cuda_stream(stream));
    else
        result = driver->cuEventQuery(bb_gpu_stream_of(stream)->events[event]);
    *done = result == CUDA_SUCCESS;
    if (result == CUDA_ERROR_NOT_READY)
        return true;
    return bb_driver_check(driver, result, "a kernel", error);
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
