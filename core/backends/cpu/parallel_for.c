#include "core/backends/cpu/parallel_for.h"

#include <pthread.h>

#include "core/base/host_info.h"

enum { MAX_THREADS = 32, MIN_ITEMS_A_THREAD = 4096 };

typedef struct {
    bb_job job;
    bb_job_stats stats;
    pthread_t thread;
    bool started;
} portion;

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

/* This job is several times faster with the popcnt instruction, which x86-64 does not promise. */
#if defined(__x86_64__) && !defined(__clang__)
__attribute__((target_clones("popcnt", "default"))) static void
run_compare_popcount(const bb_job *job, bb_job_stats *stats);
#endif

BB_JOBS(RUN_ITEMS)

#define RUNNER(name, type) run_##name,
static void (*const runners[])(const bb_job *, bb_job_stats *) = {BB_JOBS(RUNNER)};

static void *run_portion(void *argument)
{
    portion *part = argument;
    bb_job_stats stats = bb_empty_stats();
    runners[part->job.kind](&part->job, &stats);
    part->stats = stats;
    return NULL;
}

static void merge(bb_job_stats *all, const bb_job_stats *part)
{
    if (part->first_item < all->first_item) {
        all->first_item = part->first_item;
        all->fault = part->fault;
    }
    all->faults += part->faults;
    all->nonfinite += part->nonfinite;
    all->nonzero += part->nonzero;
    all->worst_ratio = fmax(all->worst_ratio, part->worst_ratio);
    all->largest = fmax(all->largest, part->largest);
}

void bb_cpu_run_job(const bb_job *job, bb_job_stats *stats)
{
    int64_t threads = bb_max(
        1, bb_min(job->count / MIN_ITEMS_A_THREAD, bb_min(bb_host_processors(), MAX_THREADS)));
    int64_t share = bb_divide_up(job->count, threads);
    portion parts[MAX_THREADS];
    for (int64_t i = 0; i < threads; i++) {
        portion *part = &parts[i];
        part->job = *job;
        part->job.first += i * share;
        part->job.count = bb_min(share, job->count - i * share);
        part->started = i > 0 && pthread_create(&part->thread, NULL, run_portion, part) == 0;
    }
    for (int64_t i = 0; i < threads; i++) {
        if (parts[i].started)
            pthread_join(parts[i].thread, NULL);
        else
            run_portion(&parts[i]);
        if (stats)
            merge(stats, &parts[i].stats);
    }
}
