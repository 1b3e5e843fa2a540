/* The calls that are timed. A routine that works in place feeds on its own output, so its data and
 * scalars are chosen to stay finite and non-zero however often it is called. */
#ifndef BB_WORKLOAD_H
#define BB_WORKLOAD_H

#include "core/rig.h"

typedef struct {
    bb_rig *rig;
    int cycle;         /* calls come in cycles of 1, or of 2 that undo each other */
    int set;           /* of scalars, for the next call */
    int64_t endurance; /* calls that the data is good for */
    int64_t calls;     /* since the output was last filled */
    bool lively;       /* the first call left enough non-zero output for its loss to mean decay */
} bb_workload;

/* Fills the operands and runs one cycle, which also makes the library load its kernels.
 * An `amplitude` of 0 is the fill's own. */
bool bb_workload_start(bb_workload *load, bb_rig *rig, const bb_call *call, double amplitude,
                       bb_error *error);

/* Books calls that are about to be queued, filling the output afresh if they would wear it out.
 * Call it outside the timed region, and for no more than `endurance` calls. */
bool bb_workload_book(bb_workload *load, int64_t calls, bb_error *error);

/* Queues calls. A recording must hold whole cycles. */
bool bb_workload_issue(bb_workload *load, int64_t calls, bb_error *error);

/* Fails if the output has overflowed or decayed to zero, since the times would then mislead. */
bool bb_workload_finish(bb_workload *load, bb_error *error);

#endif
