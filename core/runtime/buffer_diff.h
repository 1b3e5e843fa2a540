/* Measures how much a buffer differs from a reference, on their device. The two must have the same
 * length, and may have different types. */
#ifndef BB_RUNTIME_BUFFER_DIFF_H
#define BB_RUNTIME_BUFFER_DIFF_H

#include "core/runtime/buffer.h"

typedef struct {
    double largest;        /* The largest distance between an element and its reference. */
    int64_t index;         /* The first element that has that distance, from 0. */
    double relative;       /* The 2-norm of the distances over that of the reference. */
    int64_t unequal_count; /* The number of elements whose bits differ. */
} bb_difference;

/* `distance` is BB_DISTANCE or BB_SCALED_DISTANCE; see core/kernels/difference.h. */
bool bb_buffer_difference(const bb_buffer *buffer, const bb_buffer *reference, bb_quantity distance,
                          bb_difference *found, bb_error *error);

#endif
