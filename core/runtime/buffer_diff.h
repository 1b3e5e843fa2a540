/* How far the contents of one buffer are from those of another, where neither is known to be
 * right. */
#ifndef BB_RUNTIME_BUFFER_DIFF_H
#define BB_RUNTIME_BUFFER_DIFF_H

#include "core/runtime/buffer.h"

typedef struct {
    int64_t unequal; /* elements whose bits differ */
    int64_t worst;   /* the index of the first with the largest difference */
    /* Each difference is taken over the element's modulus plus the mean modulus, both in the first
     * buffer. This is the largest; infinite where only one of two elements is finite. */
    double largest;
} bb_difference;

/* The buffers must have one type and length. */
bool bb_buffer_difference(const bb_buffer *first, const bb_buffer *second, bb_difference *found,
                          bb_error *error);

#endif
