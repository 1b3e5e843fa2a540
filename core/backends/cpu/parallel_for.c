#include "core/backends/cpu/parallel_for.h"

#include <pthread.h>

#include "core/base/host_info.h"

enum { MAX_THREADS = 32, MIN_ITEMS_PER_THREAD = 4096 };

/* The range of a job's items that one thread runs. */
typedef struct {
    bb_job job;
    bb_job_stats stats;
    pthread_t thread;
    bool started;
} job_chunk;

/* Inlining everything into a job's loop makes a check about a quarter faster. Under a sanitizer it
 * would only make the build slow. */
#if defined(__SANITIZE_ADDRESS__) || defined(__clang__)
#define INLINE_ALL
#else
#define INLINE_ALL __attribute__((flatten))
#endif

#define RUN_ITEMS(name, type)                                                                      \
    INLINE_ALL static void run_##name(const bb_job *job, bb_job_stats *stats)                      \
    {                                                                                              \
        const type description = *(const type *)job->description;                                  \
        for (int64_t item = job->first; item < job->first + job->count; item++)                    \
            bb_##name##_item(&description, item, stats);                                           \
    }

/* This job is several times faster with the popcnt instruction. Not every x86-64 CPU has it, so the
 * job is compiled both with and without. */
#if defined(__x86_64__) && !defined(__clang__)
__attribute__((target_clones("popcnt", "default"))) static void
run_compare_popcount(const bb_job *job, bb_job_stats *stats);
#endif

BB_JOBS(RUN_ITEMS)

#define RUNNER(name, type) run_##name,
static void (*const runners[])(const bb_job *, bb_job_stats *) = {BB_JOBS(RUNNER)};

static void *run_chunk(void *argument)
{
    job_chunk *chunk = argument;
    bb_job_stats stats = bb_empty_stats();
    runners[chunk->job.kind](&chunk->job, &stats);
    chunk->stats = stats;
    return NULL;
}

void bb_cpu_run_job(const bb_job *job, bb_job_stats *stats)
{
    int64_t threads = bb_max(
        1, bb_min(job->count / MIN_ITEMS_PER_THREAD, bb_min(bb_host_processors(), MAX_THREADS)));
    int64_t chunk_size = bb_divide_up(job->count, threads);
    job_chunk chunks[MAX_THREADS];
    for (int64_t i = 0; i < threads; i++) {
        job_chunk *chunk = &chunks[i];
        chunk->job = *job;
        chunk->job.first += i * chunk_size;
        chunk->job.count = bb_min(chunk_size, job->count - i * chunk_size);
        /* The calling thread runs the first chunk, and any chunk whose thread fails to start. */
        chunk->started = false;
        if (i > 0)
            chunk->started = pthread_create(&chunk->thread, NULL, run_chunk, chunk) == 0;
    }
    for (int64_t i = 0; i < threads; i++) {
        if (chunks[i].started)
            pthread_join(chunks[i].thread, NULL);
        else
            run_chunk(&chunks[i]);
        if (stats)
            bb_merge_stats(stats, &chunks[i].stats);
    }
}
