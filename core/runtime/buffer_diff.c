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

/* Compares two real parts or two imaginary parts. Two NaNs count as equal. */
static double component_distance(double a, double b)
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
        double distance = hypot(component_distance(a.re, b.re), component_distance(a.im, b.im));
        if (distance > 0 && isfinite(distance))
            distance /= mean + (isfinite(bb_modulus(a)) ? bb_modulus(a) : 0);
        if (found.unequal_count++ == 0 || distance > found.max_relative)
            found = (bb_difference){found.unequal_count, i, distance};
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
    char *a = NULL, *b = NULL;
    if (fits) {
        a = malloc(bytes + 1);
        b = malloc(bytes + 1);
    }
    bool ok;
    if (a && b)
        ok = bb_buffer_read(first, a, error) && bb_buffer_read(second, b, error);
    else
        ok = bb_fail(error, BB_FAILED, "out of host memory");
    *found = (bb_difference){0};
    if (ok && memcmp(a, b, bytes) != 0)
        *found = compare(first->type, a, b, first->length);
    free(a);
    free(b);
    return ok;
}
