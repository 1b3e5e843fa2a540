/* Captures the work of a stream as a CUDA graph, and launches such graphs. */
#include "core/backends/cuda/state.h"

bool bb_cuda_capture_begin(bb_stream *stream, bb_error *error)
{
    return BB_DRIVER(bb_driver_of(stream->device), error, cuStreamBeginCapture,
                     bb_cuda_stream(stream), CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
}

bool bb_cuda_capture_end(bb_stream *stream, void **graph, bool *empty, bb_error *error)
{
    const bb_driver *driver = bb_driver_of(stream->device);
    CUgraph captured;
    CUgraphExec executable;
    if (!BB_DRIVER(driver, error, cuStreamEndCapture, bb_cuda_stream(stream), &captured))
        return false;
    size_t nodes = 0;
    bool ok = BB_DRIVER(driver, error, cuGraphGetNodes, captured, NULL, &nodes) &&
              BB_DRIVER(driver, error, cuGraphInstantiateWithFlags, &executable, captured, 0);
    *empty = nodes == 0;
    driver->cuGraphDestroy(captured);
    if (ok) {
        /* The upload only makes the first launch fast. Its result is ignored, because that launch
         * would report a failure too. */
        driver->cuGraphUpload(executable, bb_cuda_stream(stream));
        *graph = executable;
    }
    return ok;
}

bool bb_cuda_graph_launch(bb_stream *stream, void *graph, bb_error *error)
{
    return BB_DRIVER(bb_driver_of(stream->device), error, cuGraphLaunch, graph,
                     bb_cuda_stream(stream));
}

void bb_cuda_graph_destroy(bb_stream *stream, void *graph)
{
    bb_driver_of(stream->device)->cuGraphExecDestroy(graph);
}
