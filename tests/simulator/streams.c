/* The simulated driver's streams, events and graphs. Work runs as soon as it is queued, but the
 * first query after it says that it is not ready. A handle that is destroyed is never freed, so
 * that a later use of it can be refused. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tests/simulator/driver.h"

/* NOLINTBEGIN(performance-no-int-to-ptr): cuda.h defines the default streams as casts */

struct CUgraph_st {
    sim_gpu *gpu; /* In this and the structs below, it is NULL after the object is destroyed. */
    CUstream origin;
    bool is_invalidated;
    sim_work *nodes;
    size_t count;
};

struct CUstream_st {
    sim_gpu *gpu;
    bool is_blocking, is_busy;
    CUgraph capture;
    CUstream next;
};

struct CUevent_st {
    sim_gpu *gpu;
    bool is_recorded, is_pending;
    double nanoseconds;
    CUgraph capture;
};

static CUstream all_streams;
static struct CUstream_st default_streams[SIM_MAX_GPUS];

static CUresult check_owner(const sim_gpu *gpu)
{
    SIM_TRY(sim_check_context());
    return gpu == sim_current() ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

/* Ends the captures of all streams, or of the blocking ones. Returns whether there was one. */
static bool invalidate_captures(bool only_blocking)
{
    bool found = false;
    for (CUstream stream = all_streams; stream; stream = stream->next) {
        if (stream->capture && (stream->is_blocking || !only_blocking)) {
            stream->capture->is_invalidated = true;
            found = true;
        }
    }
    return found;
}

/* Checks a stream, and replaces the name of the default stream by that stream. */
static CUresult use_stream(CUstream *stream)
{
    SIM_TRY(sim_check_context());
    if (*stream && *stream != CU_STREAM_LEGACY)
        return check_owner((*stream)->gpu);
    *stream = &default_streams[sim_current()->index];
    return invalidate_captures(true) ? CUDA_ERROR_STREAM_CAPTURE_IMPLICIT : CUDA_SUCCESS;
}

CUresult sim_check_no_capture(void)
{
    SIM_TRY(sim_check_context());
    return invalidate_captures(false) ? CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED : CUDA_SUCCESS;
}

CUresult sim_check_wait(CUstream stream)
{
    SIM_TRY(use_stream(&stream));
    if (!stream->capture)
        return CUDA_SUCCESS;
    stream->capture->is_invalidated = true;
    return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
}

static void add_node(CUgraph graph, sim_work work)
{
    void *arguments = malloc(work.argument_bytes + 1);
    graph->nodes = realloc(graph->nodes, (graph->count + 1) * sizeof work);
    if (!arguments || !graph->nodes)
        abort();
    if (work.argument_bytes > 0)
        memcpy(arguments, work.arguments, work.argument_bytes);
    work.arguments = arguments;
    graph->nodes[graph->count++] = work;
}

CUresult sim_enqueue(CUstream stream, sim_work work)
{
    SIM_TRY(use_stream(&stream));
    if (stream->capture) {
        if (stream->capture->is_invalidated)
            return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
        add_node(stream->capture, work);
        return CUDA_SUCCESS;
    }
    sim_gpu *gpu = sim_current();
    stream->is_busy = true;
    gpu->clock_ns += work.nanoseconds;
    if (work.run)
        gpu->fault = work.run(work.arguments);
    return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags)
{
    SIM_TRY(sim_check_context());
    *stream = malloc(sizeof **stream);
    **stream = (struct CUstream_st){sim_current(), flags == CU_STREAM_DEFAULT, .next = all_streams};
    all_streams = *stream;
    return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream stream)
{
    SIM_TRY(sim_check_wait(stream));
    stream->gpu = NULL;
    return CUDA_SUCCESS;
}

CUresult cuStreamQuery(CUstream stream)
{
    SIM_TRY(sim_check_wait(stream));
    SIM_TRY(use_stream(&stream));
    bool was_busy = stream->is_busy;
    stream->is_busy = false;
    return was_busy ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream)
{
    CUresult result = cuStreamQuery(stream);
    return result == CUDA_ERROR_NOT_READY ? CUDA_SUCCESS : result;
}

CUresult cuEventCreate(CUevent *event, unsigned flags)
{
    (void)flags;
    SIM_TRY(sim_check_context());
    *event = malloc(sizeof **event);
    **event = (struct CUevent_st){sim_current()};
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event)
{
    SIM_TRY(check_owner(event->gpu));
    event->gpu = NULL;
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream)
{
    SIM_TRY(check_owner(event->gpu));
    SIM_TRY(use_stream(&stream));
    double step = sim_node()->event_ns;
    *event = (struct CUevent_st){event->gpu, true, true, step * floor(event->gpu->clock_ns / step),
                                 stream->capture};
    return CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent event)
{
    SIM_TRY(check_owner(event->gpu));
    if (event->capture)
        return CUDA_ERROR_CAPTURED_EVENT;
    bool was_pending = event->is_pending;
    event->is_pending = false;
    return was_pending ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end)
{
    SIM_TRY(check_owner(start->gpu));
    SIM_TRY(check_owner(end->gpu));
    if (!start->is_recorded || !end->is_recorded || start->capture || end->capture)
        return CUDA_ERROR_INVALID_HANDLE;
    *milliseconds = (float)((end->nanoseconds - start->nanoseconds) / 1e6);
    return CUDA_SUCCESS;
}

/* A stream that waits for a captured event joins that capture. */
CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags)
{
    (void)flags;
    SIM_TRY(use_stream(&stream));
    SIM_TRY(check_owner(event->gpu));
    if (event->capture && event->capture->origin)
        stream->capture = event->capture;
    else if (stream->capture && event->is_recorded)
        return CUDA_ERROR_STREAM_CAPTURE_ISOLATION;
    return CUDA_SUCCESS;
}

static CUgraph new_graph(CUstream origin)
{
    CUgraph graph = malloc(sizeof *graph);
    *graph = (struct CUgraph_st){sim_current(), origin};
    return graph;
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode)
{
    (void)mode;
    if (!stream || stream == CU_STREAM_LEGACY)
        return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    SIM_TRY(use_stream(&stream));
    if (stream->capture)
        return CUDA_ERROR_ILLEGAL_STATE;
    stream->capture = new_graph(stream);
    return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph)
{
    SIM_TRY(use_stream(&stream));
    CUgraph captured = stream->capture;
    if (!captured || captured->origin != stream)
        return CUDA_ERROR_ILLEGAL_STATE;
    captured->origin = NULL;
    for (CUstream joined = all_streams; joined; joined = joined->next)
        if (joined->capture == captured)
            joined->capture = NULL;
    *graph = captured->is_invalidated ? NULL : captured;
    if (*graph)
        return CUDA_SUCCESS;
    cuGraphDestroy(captured);
    return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
}

CUresult cuGraphDestroy(CUgraph graph)
{
    SIM_TRY(check_owner(graph->gpu));
    for (size_t i = 0; i < graph->count; i++)
        free(graph->nodes[i].arguments);
    free(graph->nodes);
    *graph = (struct CUgraph_st){0};
    return CUDA_SUCCESS;
}

CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode *nodes, size_t *count)
{
    SIM_TRY(check_owner(graph->gpu));
    if (!nodes || graph->count < *count)
        *count = graph->count;
    for (size_t i = 0; nodes && i < *count; i++)
        nodes[i] = &graph->nodes[i];
    return CUDA_SUCCESS;
}

/* An executable graph is a copy of the graph. */
CUresult cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph,
                                     unsigned long long flags)
{
    (void)flags;
    SIM_TRY(check_owner(graph->gpu));
    CUgraph copy = new_graph(NULL);
    for (size_t i = 0; i < graph->count; i++)
        add_node(copy, graph->nodes[i]);
    *executable = (CUgraphExec)copy;
    return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec executable)
{
    return cuGraphDestroy((CUgraph)executable);
}

CUresult cuGraphUpload(CUgraphExec executable, CUstream stream)
{
    SIM_TRY(check_owner(((CUgraph)executable)->gpu));
    return use_stream(&stream);
}

enum { GRAPH_LAUNCH_NS = 3000 };

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream)
{
    CUgraph graph = (CUgraph)executable;
    SIM_TRY(cuGraphUpload(executable, stream));
    SIM_TRY(sim_check_wait(stream));
    SIM_TRY(sim_enqueue(stream, (sim_work){.nanoseconds = GRAPH_LAUNCH_NS}));
    for (size_t i = 0; i < graph->count && !graph->gpu->fault; i++)
        SIM_TRY(sim_enqueue(stream, graph->nodes[i]));
    return CUDA_SUCCESS;
}

/* NOLINTEND(performance-no-int-to-ptr) */
