/* Where a rig's operands lie: in the pool, with copies for a cold cache, and on the host for
 * transfers. */
#ifndef BB_PLACEMENT_H
#define BB_PLACEMENT_H

#include "core/rig.h"

enum { BB_GUARD_BYTES = 4096, BB_MOST_COPIES = 200 };

/* With a cold cache, the scratch is large enough to flush it. Unplace even after a failure. */
bool bb_place(bb_rig *rig, double scratch_bytes, bb_error *error);
void bb_unplace(bb_rig *rig);

/* So many other bytes push a line out of the device's cache. */
double bb_eviction_bytes(const bb_device *device);

/* The copies that calls must go round for each to find its own gone from the cache. */
double bb_copies_to_evict(const bb_rig *rig);

/* Has the next calls use one copy of the operands. */
void bb_pass_copy(bb_rig *rig, int64_t copy);

/* Queues the copying of an operand over its first `count` copies. */
bool bb_spread(bb_rig *rig, bb_slot slot, int64_t count, bb_error *error);

typedef enum { BB_STAGE_INPUTS, BB_SEND_INPUTS, BB_FETCH_OUTPUTS } bb_move;

/* Queues copies between the operands that are passed and the host. The outputs that are fetched
 * lie apart from the inputs, which stay as they were staged. */
bool bb_transfer(bb_rig *rig, bb_move move, bb_error *error);

#endif
