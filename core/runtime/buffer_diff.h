/* Measures how much the contents of two buffers differ, when neither is known to be correct. */
#ifndef BB_RUNTIME_BUFFER_DIFF_H
#define BB_RUNTIME_BUFFER_DIFF_H

#include "core/runtime/buffer.h"

typedef struct {
    int64_t unequal_count; /* The number of elements whose bits differ. */
    int64_t worst_index;   /* The index of the first element that has the largest difference. */
    /* The largest relative difference, |a - b| / (|a| + mean |a|), where a is from the first buffer
     * and b from the second. It is infinite if only one of a and b is finite. */
    double max_relative;
} bb_difference;

/* The buffers must have the same type and length. */
bool bb_buffer_difference(const bb_buffer *first, const bb_buffer *second, bb_difference *found,
                          bb_error *error);

#endif
