/* One case, set up on a device: its operands in the pool, between guards, and the implementations
 * that take turns on them. The check and the timing use the same rig, and so the very same call. */
#ifndef BB_RIG_H
#define BB_RIG_H

#include "core/groups.h"
#include "core/impl.h"
#include "core/text.h"

/* A timed loop may alternate between two sets of scalars. */
enum { BB_SCALAR_SETS = 2 };

/* Room for the largest operand that can lie on the host, and as much again. */
enum { BB_CELL_BYTES = 160 };

/* How long work that was cut short gets to end, before the device is given up. */
enum { BB_GRACE_SECONDS = 2 };

/* An implementation and its algorithm, made ready on a rig. */
typedef struct {
    bb_prepared prepared;
    int64_t algo;
    bb_key lt_key;
    int number; /* the owner's */
} bb_entrant;

/* It points into itself, so it must not be moved. */
typedef struct {
    bb_stream *stream;
    const bb_watch *watch;
    bb_entrant *entrant; /* in use */
    /* Every operand lies in the pool, where jobs can reach it. `passed` differs where the library
     * takes an array of pointers to it, or a copy on the host. */
    bb_call call, passed[BB_SCALAR_SETS];
    bb_groups groups[BB_SCALAR_SETS];
    bb_pattern pattern[BB_SLOT_COUNT]; /* what each operand was filled with */
    void *scratch;
    void *pinned; /* the operands that the `pinned` key names */

    /* Each operand may have copies after it. Jobs know only the first. */
    int64_t copies, copy_passed;
    size_t apart[BB_SLOT_COUNT], lists_apart; /* bytes from one copy to the next */
    char *staging; /* on the host, for `transfer`: two places for each operand, in order */

    bb_findings *findings;   /* on the device */
    bb_bits *device_scalars; /* a copy of host_scalars, in device pointer mode */
    bb_bits host_scalars[BB_SCALAR_SETS][2];
    bb_bits cells[BB_SLOT_bias][BB_CELL_BYTES / sizeof(bb_bits)];
} bb_rig;

/* The device must be entered until the rig is closed, which it must be even if this fails. */
bool bb_rig_open(bb_rig *rig, bb_device *device, const bb_call *call, double scratch_bytes,
                 const bb_watch *watch, bb_error *error);

/* Makes an entrant ready, and uses it. Its call differs from the rig's in `algo` at most. */
bool bb_rig_admit(bb_rig *rig, const bb_impl *impl, const bb_call *call, bb_entrant *entrant,
                  bb_error *error);
void bb_rig_use(bb_rig *rig, bb_entrant *entrant);

/* Also releases the entrants. One that was never offered must be all zeros. */
void bb_rig_close(bb_rig *rig, bb_entrant *entrants, int count);

/* A key for random data that differs with the seed and with both arguments. */
uint64_t bb_rig_key(const bb_rig *rig, int round, bb_slot slot);

/* Writes the pattern into an operand, and poison around and between its elements. Does nothing if
 * the call has no such operand. */
bool bb_rig_fill(bb_rig *rig, bb_slot slot, bb_pattern pattern, bb_error *error);

/* Changes one element. The operand then differs from its pattern, and fails inspection. */
bool bb_rig_put(bb_rig *rig, bb_slot slot, int64_t i, int64_t j, bb_number value, bb_error *error);

bb_operand bb_rig_operand(const bb_rig *rig, bb_slot slot);

/* Rounds the scalars to their types and gives them to one set. Those of set 0 are `call`'s too. */
bool bb_rig_set_scalars(bb_rig *rig, int set, bb_number alpha, bb_number beta, bb_error *error);

/* Queues one call. */
bool bb_rig_call(bb_rig *rig, int set, bb_error *error);

/* Queues a job. With `findings`, also waits for it, and gets the details of its first fault. */
bool bb_rig_job(bb_rig *rig, bb_job_kind kind, const void *description, int64_t items,
                bb_findings *findings, bb_error *error);

/* Fails with BB_WRONG if anything has changed but the elements of the output. */
bool bb_rig_inspect(bb_rig *rig, bb_slot slot, bb_findings *findings, bb_error *error);

/* The first `count` elements of a short vector, as they were when it was last filled or inspected.
 */
bool bb_rig_read(bb_rig *rig, bb_slot slot, int count, bb_number *values, bb_error *error);

/* The index that the last call returned. */
bool bb_rig_index(bb_rig *rig, int64_t *index, bb_error *error);

/* "C(3, 2)", "y(3)" or in a batch "C(3, 2, 1)", counted from 1, for element (i, j) of op(X). */
bb_text bb_element_name(const bb_matrix *matrix, bb_slot slot, int64_t i, int64_t j,
                        int64_t member);

#endif
