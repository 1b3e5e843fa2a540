/* The calls that are timed. A routine that works in place feeds on its own output, so its data and
 * scalars are chosen to stay finite and non-zero however often it is called. */
#ifndef BB_MEASURE_TIMED_LOOP_H
#define BB_MEASURE_TIMED_LOOP_H

#include "core/fixture/fixture.h"

typedef struct {
    bb_fixture *fixture;
    bool cold;
    int cycle; /* calls on one copy come in cycles of 1, or of 2 that undo each other */
    int64_t calls_before_refill; /* calls that a copy is good for */
    int64_t calls;               /* on each, since the outputs were last filled */
    int64_t copies;              /* that hold data */
    bool had_nonzeros; /* the first call left enough non-zero output for its loss to mean decay */
} bb_timed_loop;

/* Calls that are queued as one: in each round, one on each copy of the operands. */
typedef struct {
    int64_t copies, rounds;
    bool flushes; /* the copies are too few to evict each other, so a flush must come first */
} bb_sequence;

/* Fills the operands. An `amplitude` of 0 is the fill's own. */
bool bb_timed_loop_start(bb_timed_loop *loop, bb_fixture *fixture, const bb_call *call,
                         double amplitude, bb_error *error);

/* Runs one cycle of the entrant in use, which also makes the library load its kernels. */
bool bb_timed_loop_try(bb_timed_loop *loop, bb_error *error);

/* Queues fresh outputs, as they were at the start. */
bool bb_timed_loop_rewind(bb_timed_loop *loop, bb_error *error);

/* A batch of about this many calls, in whole cycles unless it flushes. To spare a flush it may be
 * longer, up to `max_in_a_round`. */
bb_sequence bb_timed_loop_sequence(const bb_timed_loop *loop, int64_t calls, double max_in_a_round);

/* Queues what must come before some batches, outside the timed region: fresh outputs, copies, a
 * flush. Their rounds must not be more than `calls_before_refill`, and one that flushes must be
 * alone. */
bool bb_timed_loop_ready(bb_timed_loop *loop, const bb_sequence *sequence, int64_t sequences,
                         bb_error *error);

/* Queues a batch whose first round has this set of scalars. */
bool bb_timed_loop_issue(bb_timed_loop *loop, const bb_sequence *sequence, int set,
                         bb_error *error);

/* Fails if the output has overflowed or decayed to zero, since the times would then mislead. */
bool bb_timed_loop_finish(bb_timed_loop *loop, bb_error *error);

#endif
