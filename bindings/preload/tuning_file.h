/* Reads the record of `blasbench tune` that the variable BLASBENCH_TUNING names. */
#ifndef BB_PRELOAD_TUNING_FILE_H
#define BB_PRELOAD_TUNING_FILE_H

#include "core/call/call.h"

enum { BB_FIELD_SIZE = 256 };

typedef struct {
    char card[BB_FIELD_SIZE], library_version[BB_FIELD_SIZE];
    bb_call *winners; /* They are resolved, and have their `algo` in full. */
    size_t count;
} bb_tuning;

/* Reads the record once. If that fails, this says why and returns NULL. */
const bb_tuning *bb_tuning_of_process(void);

#endif
