/* Makes the cache cold by reading a block of memory that is several times its size. On the CPU this
 * applies to the last level of cache. */
#ifndef BB_TIMING_L2_FLUSH_H
#define BB_TIMING_L2_FLUSH_H

#include "core/runtime/stream.h"

/* Returns how many other bytes must pass through the cache to evict a line. This is also the size
 * of the block. */
double bb_l2_eviction_bytes(const bb_device *device);

/* Enqueues a write of the whole block. Call it once, before the first flush. */
bool bb_l2_flush_prepare(bb_stream *stream, void *block, bb_error *error);

/* Enqueues a flush. */
bool bb_l2_flush(bb_stream *stream, void *block, bb_error *error);

#endif
