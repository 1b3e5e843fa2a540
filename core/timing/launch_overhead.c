/* Two graphs of empty kernels are timed, one with a single kernel and one with several. Their
 * difference gives the time of a kernel, and the rest of the first is the overhead. Larger kernels
 * lose a little more than this, so the subtraction does not make a time too short. */
#include "core/timing/launch_overhead.h"

#include "core/timing/event_resolution.h"
#include "core/timing/graph_capture.h"

/* A graph's first launches are slow, so the shortest of several counts. */
enum { TRIES = 4, MORE_KERNELS = 8 };

/* This is long enough for the host to queue all the tries. */
static const double HEAD_START_SECONDS = 2e-4;

/* A larger result comes from a disturbance, such as a profiler. Nothing is subtracted then. */
static const double MAX_OVERHEAD_NS = 10000;

typedef struct {
    bb_stream *stream;
    int count;
} empty_kernels;

static bool enqueue_kernels(void *context, bb_error *error)
{
    const empty_kernels *kernels = context;
    for (int i = 0; i < kernels->count; i++)
        if (!kernels->stream->device->backend->delay_kernel(kernels->stream, 0, error))
            return false;
    return true;
}

static bool time_graph(bb_stream *stream, void *graph, double *shortest_ns, bb_error *error)
{
    const bb_backend *backend = stream->device->backend;
    if (!backend->delay_kernel(stream, HEAD_START_SECONDS, error))
        return false;
    for (int i = 0; i < TRIES; i++) {
        if (!backend->delay_kernel(stream, 0, error) ||
            !backend->event_record(stream, 2 * i, error))
            return false;
        if (!backend->graph_launch(stream, graph, error) ||
            !backend->event_record(stream, 2 * i + 1, error))
            return false;
    }
    double intervals[2 * TRIES - 1];
    if (!bb_read_intervals(stream, 2 * TRIES - 1, intervals, error))
        return false;
    *shortest_ns = INFINITY;
    for (int i = 0; i < 2 * TRIES; i += 2)
        *shortest_ns = fmin(*shortest_ns, intervals[i]);
    return true;
}

/* `nanoseconds` is left as it is if the kernels cannot be captured. */
static bool time_kernels(bb_stream *stream, int count, double *nanoseconds, bb_error *error)
{
    empty_kernels kernels = {stream, count};
    void *graph = bb_graph_capture(stream, enqueue_kernels, &kernels);
    if (!graph)
        return true;
    bool ok = time_graph(stream, graph, nanoseconds, error);
    stream->device->backend->graph_destroy(stream, graph);
    return ok;
}

bool bb_measure_launch_overhead(bb_device *device, bb_error *error)
{
    if (!device->backend->capture_begin || !device->backend->delay_kernel)
        return true;
    if (!bb_device_enter(device, error))
        return false;
    double one = 0, several = 0;
    bool ok = time_kernels(device->stream, 1, &one, error) &&
              time_kernels(device->stream, 1 + MORE_KERNELS, &several, error);
    bb_device_leave(device);
    double overhead = one - (several - one) / MORE_KERNELS;
    if (ok && several > one && overhead > 0 && overhead <= MAX_OVERHEAD_NS)
        device->info.launch_overhead_ns = (int)round(overhead);
    return ok;
}
