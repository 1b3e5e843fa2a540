#include "core/check/memory_test.h"

/* The memory is taken in this many blocks, since it may not be free in one piece. */
enum { BLOCKS = 64 };

typedef struct {
    bb_stream *stream;
    const bb_deadline *deadline;
    void *blocks[BLOCKS];
    int block_count;
    int64_t block_words;
} test_memory;

static bool run_pass(const test_memory *memory, bb_test_memory_job pattern, bb_memory_test *result,
                     bb_error *error)
{
    for (int i = 0; i < memory->block_count; i++) {
        pattern.words = memory->blocks[i];
        pattern.seed = bb_hash(pattern.seed, 0);
        bb_job job = {BB_JOB_test_memory, &pattern, 0, memory->block_words};
        bb_job_stats stats;
        if (!bb_stream_run_jobs(memory->stream, &job, 1, &stats, memory->deadline, error))
            return false;
        result->wrong_words += stats.faults;
    }
    return true;
}

/* All the blocks are written before any is read, so the reads do not come from a cache. */
static bool run_passes(const test_memory *memory, uint64_t seed, bb_memory_test *result,
                       bb_error *error)
{
    for (int pass = 0; pass < 4; pass++) {
        bb_test_memory_job pattern = {NULL, seed, pass < 2 ? 0 : UINT64_MAX, pass % 2 == 0};
        if (!run_pass(memory, pattern, result, error))
            return false;
    }
    return true;
}

static void take_blocks(bb_device *device, double bytes, test_memory *memory)
{
    double block_bytes = bytes / BLOCKS, page_bytes = (double)device->info.page_bytes;
    /* The rest of a block's last page would be taken, but not tested. */
    if (page_bytes > 0 && block_bytes > BLOCKS * page_bytes)
        block_bytes -= fmod(block_bytes, page_bytes);
    memory->block_words = (int64_t)ceil(block_bytes / sizeof(uint64_t));
    bb_error ignored;
    while (memory->block_count < BLOCKS &&
           bb_device_allocate(device, (double)memory->block_words * sizeof(uint64_t), false,
                              &memory->blocks[memory->block_count], &ignored))
        memory->block_count++;
}

bool bb_test_memory(bb_device *device, double fraction, uint64_t seed, const bb_deadline *deadline,
                    bb_memory_test *result, bb_error *error)
{
    *result = (bb_memory_test){0};
    if (!(fraction > 0 && fraction <= 1))
        return bb_fail(error, BB_INVALID, "the fraction must be above 0, and at most 1");
    if (device->backend->capabilities->uses_host_memory)
        return bb_fail(error, BB_INVALID, "only a GPU's memory can be tested");
    if (!bb_device_enter(device, error))
        return false;
    if (device->reclaimable)
        bb_pool_free(device, device->reclaimable);
    test_memory memory = {device->stream, deadline};
    result->free_bytes = bb_device_free_bytes(device);
    take_blocks(device, fraction * result->free_bytes, &memory);
    result->tested_bytes = (double)(memory.block_count * memory.block_words) * sizeof(uint64_t);
    bool ok = run_passes(&memory, seed, result, error);
    for (int i = 0; i < memory.block_count; i++)
        bb_device_free(device, memory.blocks[i], false);
    bb_device_leave(device);
    return ok;
}
