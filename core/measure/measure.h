/* The way of a case through the core: operands, check, time. */
#ifndef BB_MEASURE_MEASURE_H
#define BB_MEASURE_MEASURE_H

#include "core/timing/timing.h"

/* Cases that can be timed in alternation. */
enum { BB_MAX_CANDIDATES = 64 };

typedef struct {
    bb_call call; /* resolved */
    const bb_impl *impl;
    bool check;
    bb_sampling_options sampling;
    double amplitude; /* of the data that is timed; 0 for the fill's own */
} bb_case;

/* Whatever was learned before a failure is kept. */
typedef struct {
    atomic_bool ended; /* false if another case's failure has cut this one short */
    bb_error error;    /* has no status if all went well */

    const char *symbol; /* NULL if no library function was chosen */
    bb_algo_description algorithm;
    int64_t workspace_bytes;
    int mantissa_bits; /* that FP64 emulation kept: -1 if it did not run, 0 if it was not allowed */
    bool checked;
    double error_ratio;
    int rivals; /* other cases that were timed in alternation with it */
    bb_timing timing;
} bb_measurement;

/* Checks cases that differ only in their implementation and `algo`, and times those that pass in
 * alternation, on the same operands. The caller frees each timing's raw samples. */
void bb_measure(bb_device *device, const bb_case *cases, int count, const bb_deadline *deadline,
                bb_measurement *found);

#endif
