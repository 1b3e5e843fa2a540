#include "core/timing/l2_flush.h"

/* A cache does not always evict its oldest line, so its own size would not be enough. */
static const double EVICTION_FACTOR = 3;

/* 64 MiB, for a device whose cache size is not known. */
static const double ASSUMED_CACHE_BYTES = 0x1p26;

double bb_l2_eviction_bytes(const bb_device *device)
{
    double cache = (double)device->info.l2_bytes;
    return EVICTION_FACTOR * (cache > 0 ? cache : ASSUMED_CACHE_BYTES);
}

static bool visit_block(bb_stream *stream, void *block, bool writes, bb_error *error)
{
    bb_l2_flush_job flush = {block, writes};
    int64_t items = (int64_t)(bb_l2_eviction_bytes(stream->device) / sizeof *flush.data);
    bb_job job = {BB_JOB_l2_flush, &flush, 0, items};
    return stream->device->backend->launch(stream, &job, NULL, error);
}

/* On the host, all the pages that were never written share one physical page. Reading them would
 * evict nothing. */
bool bb_l2_flush_prepare(bb_stream *stream, void *block, bb_error *error)
{
    return visit_block(stream, block, true, error);
}

bool bb_l2_flush(bb_stream *stream, void *block, bb_error *error)
{
    return visit_block(stream, block, false, error);
}
