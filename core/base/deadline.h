/* The host's clock, and waits that end early when time runs out or the user cancels. */
#ifndef BB_BASE_DEADLINE_H
#define BB_BASE_DEADLINE_H

#include <stdatomic.h>

#include "core/base/error.h"

typedef struct {
    double time;              /* On bb_now's clock. 0 means no time limit. */
    const atomic_int *cancel; /* Becomes non-zero to cancel the work. May be NULL. */
    atomic_int *running;      /* Receives the index of the candidate that runs. May be NULL. */
} bb_deadline;

/* Returns the seconds on a monotonic clock. */
double bb_now(void);

/* Fails if the time has run out or the work was cancelled. A null deadline never fails. */
bool bb_deadline_check(const bb_deadline *deadline, bb_error *error);

/* Call this in a polling loop. A short wait spins, so that its end is seen at once. A long wait
 * sleeps briefly between polls. */
void bb_yield_if_long(double wait_seconds);

/* Waits until a time on bb_now's clock. */
bool bb_pause_until(double time, const bb_deadline *deadline, bb_error *error);

#endif
