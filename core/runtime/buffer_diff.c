#include "core/runtime/buffer_diff.h"

#include <inttypes.h>

/* The first pass finds the largest value. The second needs it, to sum the squares. */
static bool measure(bb_device *device, bb_difference_job description, bb_job_stats *stats,
                    bb_error *error)
{
    bb_job job = {BB_JOB_difference, &description, 0, description.length};
    if (!bb_run_buffer_job(device, job, stats, error))
        return false;
    description.largest = stats->largest;
    return stats->largest == 0 || bb_run_buffer_job(device, job, stats, error);
}

bool bb_buffer_difference(const bb_buffer *buffer, const bb_buffer *reference, bb_quantity distance,
                          bb_difference *found, bb_error *error)
{
    bb_device *device = buffer->memory->device;
    if (buffer->length != reference->length)
        return bb_fail(error, BB_INVALID,
                       "the buffer has %" PRId64 " elements, but the reference has %" PRId64,
                       buffer->length, reference->length);
    if (!bb_same_device(device, reference->memory->device))
        return bb_fail(error, BB_INVALID,
                       "the buffer is on device %s, but the reference is on device %s; copy it",
                       device->name, reference->memory->device->name);

    bb_difference_job job = {buffer->data,    reference->data,   buffer->type,
                             reference->type, BB_REFERENCE_SIZE, buffer->length};
    bb_job_stats sizes, distances;
    if (!measure(device, job, &sizes, error))
        return false;
    job.quantity = distance;
    job.mean_size = sizes.sum;
    if (!measure(device, job, &distances, error))
        return false;

    *found = (bb_difference){distances.largest, .unequal_count = (int64_t)distances.nonzero};
    if (distances.largest > 0) {
        found->index = (int64_t)distances.first_item;
        found->relative = distances.largest / sizes.largest *
                          sqrt(distances.sum_of_squares / sizes.sum_of_squares);
    }
    return true;
}
