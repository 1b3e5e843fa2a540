#include "core/timing/graph_capture.h"

bool bb_can_capture(const bb_subject *subject)
{
    return subject->stream->device->backend->capture_begin && subject->capturable &&
           !subject->candidate->prepared.is_blocking;
}

static bool capture(bb_subject *subject, const bb_sequence *sequence, int phase, void **graph)
{
    const bb_backend *backend = subject->stream->device->backend;
    bb_error ignored;
    if (!backend->capture_begin(subject->stream, &ignored))
        return false;
    subject->stream->is_capturing = true;
    subject->stream->captures++;
    bool enqueued = subject->methods->enqueue(subject, sequence, phase, &ignored);
    subject->stream->is_capturing = false;
    /* The capture must end even after a failure. */
    bool empty;
    bool captured = backend->capture_end(subject->stream, graph, &empty, &ignored);
    return enqueued && captured;
}

bb_graphs bb_graphs_capture(bb_subject *subject, const bb_sequence *sequence)
{
    bb_graphs graphs = {0};
    if (!bb_can_capture(subject))
        return graphs;
    /* After an odd number of rounds, the next sequence starts in the other phase. */
    int64_t last_phase = sequence->rounds % subject->phases;
    for (int phase = 0; phase <= last_phase; phase++) {
        if (!capture(subject, sequence, phase, &graphs.of_phase[phase])) {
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
