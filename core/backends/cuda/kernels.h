/* What the built-in kernels and the code that launches them must agree on. */
#ifndef BB_BACKENDS_CUDA_KERNELS_H
#define BB_BACKENDS_CUDA_KERNELS_H

#include <stdint.h>

/* The kernels of jobs are compiled for blocks of this many threads. */
enum { BB_JOB_BLOCK_THREADS = 128 };

/* The sample that the kernel bb_sample_clock writes. Each SM has its own cycle counter, so only
 * samples from the same SM can be compared. */
typedef struct {
    int64_t cycles, nanoseconds;
    uint32_t sm_id;
} bb_clock_sample;

#endif
