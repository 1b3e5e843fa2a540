/* Reads the record of `blasbench tune` that the variable BLASBENCH_TUNING names. */
#ifndef BB_PRELOAD_TUNING_FILE_H
#define BB_PRELOAD_TUNING_FILE_H

#include "core/call/call.h"

enum { BB_FIELD_SIZE = 256 };

typedef struct {
    bb_call call;    /* It is resolved, and has its `algo` in full. */
    double saved_us; /* Compared with the default. It is infinite if the default has no time. */
} bb_tuned_call;

typedef struct {
    char card[BB_FIELD_SIZE], library_version[BB_FIELD_SIZE];
    bb_tuned_call *winners;
    size_t count;
} bb_tuning;

/* Reads the record once. If that fails, this says why and returns NULL. */
const bb_tuning *bb_tuning_of_process(void);

#endif
