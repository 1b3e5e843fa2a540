/* The sample that the kernel bb_sample_clock writes. Each SM has its own cycle counter, so only
 * samples from the same SM can be compared. */
#ifndef BB_BACKENDS_CUDA_CLOCK_SAMPLE_H
#define BB_BACKENDS_CUDA_CLOCK_SAMPLE_H

#include <stdint.h>

typedef struct {
    int64_t cycles, nanoseconds;
    uint32_t sm_id;
} bb_clock_sample;

#endif
