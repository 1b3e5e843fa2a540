/* Watches a sustained load for silent data corruption. Every sample starts from the same data, and
 * its output must have the same bits as that of the first sample. If each call adds to the output,
 * as with beta = 1, a fault in any call stays visible there. The comparisons are only enqueued, and
 * their result is read when the load has ended. */
#ifndef BB_CHECK_DETERMINISM_H
#define BB_CHECK_DETERMINISM_H

#include "core/fixture/fixture.h"

/* Fails with BB_INVALID if this call's samples cannot be compared. */
bool bb_determinism_validate(const bb_call *call, bb_error *error);

/* Returns the bytes of scratch memory that hold the first sample's output. */
double bb_determinism_scratch(const bb_call *call);

bool bb_determinism_begin(bb_fixture *fixture, bb_error *error);

/* Call this after each sample. For sample 0 it enqueues a copy of the output, and for later samples
 * a comparison with that copy. */
bool bb_determinism_sample(bb_fixture *fixture, int64_t sample, bb_error *error);

/* Fails with BB_WRONG if the output of any sample differed. */
bool bb_determinism_end(bb_fixture *fixture, int64_t samples, bb_error *error);

#endif
