/* The audit makes sure that a case's time is that of calls that were right. One round of it times
 * single calls: a few on the data that was timed, and one on new data, whose result is checked.
 * scripts/blasbench/sweep/audit.lua runs the rounds, and audit_times.lua judges their times.
 *
 * A snapshot of the output is taken before each call's time ends. So the time includes all the work
 * on that output, whichever stream or thread has done it. */
#ifndef BB_MEASURE_AUDIT_H
#define BB_MEASURE_AUDIT_H

#include "core/timing/subject.h"

typedef struct {
    uint64_t seed;   /* The seed of the new data. It is 0 if the case is not a round of an audit. */
    bool uses_graph; /* The case was timed as a graph. */
    /* The device waits this long before a call, so that the host can queue all of it. If this is 0,
     * the call starts on an idle device. */
    double head_start_seconds;
    /* The call follows the one before as it would while the case is timed. A GPU then gives its
     * blocks to the same SMs, which still have their data in the nearest cache. */
    bool is_repeat;
} bb_audit_options;

/* The times of one round, in seconds. */
typedef struct {
    double new_data;
    double enqueue; /* How long the host took to enqueue that call. It is 0 on the host's clock. */
    /* Two calls on the data that was timed. One repeats the call before it. Before the other, the
     * operands are written with the bits that they have, which moves them to other caches. */
    double repeated, rewritten;
    /* The time of a snapshot alone, and of two. They show how much of a time is not the call's. */
    double one_snapshot, two_snapshots;
} bb_audit_times;

/* One call of a subject's selected candidate. */
typedef struct bb_audited_call {
    bb_subject *subject;
    bb_audit_options options;
    bb_snapshot_job snapshot;
    /* Enqueues the writing of the operands. It comes after the capture and the head start, so that
     * the candidate cannot start on them before its time does. May be NULL. */
    bool (*write_operands)(const struct bb_audited_call *call, bb_error *error);
} bb_audited_call;

/* Times the call and its snapshot, on the clock that the case's mode uses. Sets `enqueue_seconds`
 * as bb_audit_times describes it. */
bool bb_audit_time_call(const bb_audited_call *call, double *seconds, double *enqueue_seconds,
                        bb_error *error);

/* Sets `one_snapshot` and `two_snapshots`. This overwrites the snapshot. */
bool bb_audit_time_snapshots(const bb_audited_call *call, bb_audit_times *times, bb_error *error);

#endif
