/* Captures a subject's sequence of calls as graphs, so that the measured time does not include
 * launching each call from the host. */
#ifndef BB_TIMING_GRAPH_CAPTURE_H
#define BB_TIMING_GRAPH_CAPTURE_H

#include "core/timing/subject.h"

/* One graph for each phase in which the sequence can start. All are NULL if nothing is captured. */
typedef struct {
    void *of_phase[BB_MAX_PHASES];
} bb_graphs;

/* Returns whether the device, the subject and its selected candidate all allow a capture. */
bool bb_can_capture(const bb_subject *subject);

/* Returns a graph of the work that `enqueue` gives to the stream, or NULL if the capture fails. */
void *bb_graph_capture(bb_stream *stream, bool (*enqueue)(void *context, bb_error *error),
                       void *context);

/* Describes the kernels that `enqueue` launches, and runs none of them. */
bb_kernel_summary bb_describe_kernels(bb_stream *stream,
                                      bool (*enqueue)(void *context, bb_error *error),
                                      void *context);

/* Captures the sequence if that is possible. A failure is not an error: the calls are then timed in
 * a plain loop, where a real fault shows again. */
bb_graphs bb_graphs_capture(bb_subject *subject, const bb_sequence *sequence);

void bb_graphs_destroy(bb_stream *stream, bb_graphs *graphs);

#endif
