#include "core/timing/graph_capture.h"

bool bb_can_capture(const bb_subject *subject)
{
    return subject->stream->device->backend->capture_begin && subject->capturable &&
           !subject->candidate->prepared.is_blocking;
}

void *bb_graph_capture(bb_stream *stream, bool (*enqueue)(void *context, bb_error *error),
                       void *context)
{
    const bb_backend *backend = stream->device->backend;
    bb_error ignored;
    if (!backend->capture_begin(stream, &ignored))
        return NULL;
    stream->is_capturing = true;
    stream->captures++;
    bool enqueued = enqueue(context, &ignored);
    stream->is_capturing = false;
    /* The capture must end even after a failure. */
    void *graph;
    bool empty;
    if (!backend->capture_end(stream, &graph, &empty, &ignored))
        return NULL;
    if (enqueued)
        return graph;
    backend->graph_destroy(stream, graph);
    return NULL;
}

bb_kernel_summary bb_describe_kernels(bb_stream *stream,
                                      bool (*enqueue)(void *context, bb_error *error),
                                      void *context)
{
    const bb_backend *backend = stream->device->backend;
    bb_kernel_summary summary, unknown = {0};
    bb_error ignored;
    if (!backend->capture_describe || !backend->capture_begin(stream, &ignored))
        return unknown;
    stream->is_capturing = stream->is_describing = true;
    bool enqueued = enqueue(context, &ignored);
    stream->is_capturing = stream->is_describing = false;
    backend->capture_describe(stream, &summary);
    return enqueued ? summary : unknown;
}

typedef struct {
    bb_subject *subject;
    const bb_sequence *sequence;
    int phase;
} sequence_in_phase;

static bool enqueue_sequence(void *context, bb_error *error)
{
    const sequence_in_phase *what = context;
    return what->subject->methods->enqueue(what->subject, what->sequence, what->phase, error);
}

bb_graphs bb_graphs_capture(bb_subject *subject, const bb_sequence *sequence)
{
    bb_graphs graphs = {0};
    if (!bb_can_capture(subject))
        return graphs;
    /* After an odd number of rounds, the next sequence starts in the other phase. */
    int64_t last_phase = sequence->rounds % subject->phases;
    for (int phase = 0; phase <= last_phase; phase++) {
        sequence_in_phase what = {subject, sequence, phase};
        graphs.of_phase[phase] = bb_graph_capture(subject->stream, enqueue_sequence, &what);
        if (!graphs.of_phase[phase]) {
            bb_graphs_destroy(subject->stream, &graphs);
            break;
        }
    }
    return graphs;
}

void bb_graphs_destroy(bb_stream *stream, bb_graphs *graphs)
{
    for (int phase = 0; phase < BB_MAX_PHASES; phase++)
        if (graphs->of_phase[phase])
            stream->device->backend->graph_destroy(stream, graphs->of_phase[phase]);
    *graphs = (bb_graphs){0};
}
