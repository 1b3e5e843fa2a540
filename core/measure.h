/* The way of a case through the core: operands, check, time. */
#ifndef BB_MEASURE_H
#define BB_MEASURE_H

#include "core/timing.h"

typedef struct {
    bb_call call; /* resolved */
    const bb_impl *impl;
    bool check;
    double seconds;   /* of a sustained load */
    double amplitude; /* of the data that is timed; 0 for the fill's own */
    double timeout;   /* seconds; 0 for none */
} bb_case;

typedef struct {
    const char *symbol; /* NULL if no library function was chosen */
    bb_algorithm algorithm;
    int64_t workspace_bytes;
    int mantissa_bits; /* that FP64 emulation kept: -1 if it did not run, 0 if it was not allowed */
    bool checked;
    double error_ratio;
    bb_timing timing;
} bb_measurement;

/* Whatever was learned before a failure is in `measurement`. */
bool bb_measure(bb_device *device, const bb_case *what, const atomic_int *cancel,
                bb_measurement *measurement, bb_error *error);

/* Only sets the case up, to learn its symbol and algorithm. */
bool bb_choose_algorithm(bb_device *device, const bb_case *what, bb_measurement *measurement,
                         bb_error *error);

#endif
