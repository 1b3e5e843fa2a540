#include "core/runtime/buffer_diff.h"

#include <stdlib.h>

#include "core/base/host_info.h"

static double mean_modulus(bb_type type, const void *data, int64_t length)
{
    double mean = 0;
    for (int64_t i = 0; i < length; i++) {
        double modulus = bb_modulus(bb_decode(type, bb_load(type, data, i)));
        mean += isfinite(modulus) ? modulus / (double)length : 0;
    }
    return mean;
}

static double part_apart(double a, double b)
{
    if (a == b || (isnan(a) && isnan(b)))
        return 0;
    return isfinite(a) && isfinite(b) ? fabs(a - b) : INFINITY;
}

static bb_difference compare(bb_type type, const void *first, const void *second, int64_t length)
{
    bb_difference found = {0};
    double mean = mean_modulus(type, first, length);
    for (int64_t i = 0; i < length; i++) {
        bb_bits x = bb_load(type, first, i), y = bb_load(type, second, i);
        if (x.re == y.re && x.im == y.im)
            continue;
        bb_number a = bb_decode(type, x), b = bb_decode(type, y);
        double apart = hypot(part_apart(a.re, b.re), part_apart(a.im, b.im));
        if (apart > 0 && isfinite(apart))
            apart /= mean + (isfinite(bb_modulus(a)) ? bb_modulus(a) : 0);
        if (found.unequal++ == 0 || apart > found.largest)
            found = (bb_difference){found.unequal, i, apart};
    }
    return found;
}

bool bb_buffer_difference(const bb_buffer *first, const bb_buffer *second, bb_difference *found,
                          bb_error *error)
{
    if (first->type != second->type || first->length != second->length)
        return bb_fail(error, BB_INVALID, "the buffers must have one type and length");
    size_t bytes = bb_elements_bytes(first->type, first->length);
    bool fits = 2 * (double)bytes < bb_host_free_bytes();
    char *a = fits ? malloc(bytes + 1) : NULL, *b = fits ? malloc(bytes + 1) : NULL;
    bool ok = a && b ? bb_buffer_read(first, a, error) && bb_buffer_read(second, b, error)
                     : bb_fail(error, BB_FAILED, "out of host memory");
    *found = (bb_difference){0};
    if (ok && memcmp(a, b, bytes) != 0)
        *found = compare(first->type, a, b, first->length);
    free(a);
    free(b);
    return ok;
}
