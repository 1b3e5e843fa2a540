/* Watching a sustained load for silent corruption. Every sample starts from the same data, and must
 * leave the same bits as the first. Where each call adds to the output, as with beta = 1, a fault
 * in any call stays there. Nothing here waits until the load ends. */
#ifndef BB_CHECK_DETERMINISM_H
#define BB_CHECK_DETERMINISM_H

#include "core/fixture/fixture.h"

/* Fails with BB_INVALID if this call's samples cannot be compared. */
bool bb_determinism_applies(const bb_call *call, bb_error *error);

double bb_determinism_scratch(const bb_call *call);

bool bb_determinism_begin(bb_fixture *fixture, bb_error *error);

/* Queues the work that follows a sample. They are numbered from 0. */
bool bb_determinism_sample(bb_fixture *fixture, int64_t sample, bb_error *error);

/* Fails with BB_WRONG if any of the samples has differed. */
bool bb_determinism_end(bb_fixture *fixture, int64_t samples, bb_error *error);

#endif
