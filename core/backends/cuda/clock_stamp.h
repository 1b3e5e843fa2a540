/* What the kernel bb_sample_clock writes. The counts of two multiprocessors cannot be compared. */
#ifndef BB_BACKENDS_CUDA_CLOCK_STAMP_H
#define BB_BACKENDS_CUDA_CLOCK_STAMP_H

#include <stdint.h>

typedef struct {
    int64_t cycles, nanoseconds;
    uint32_t processor;
} bb_clock_sample;

#endif
