/* The built-in GPU kernels: one for each fill or compare job, one that samples the SM clock, and
 * one that waits. The jobs' code is in core/kernels/, and the CPU device runs it too. */
#include "core/backends/cuda/kernels.h"
#include "core/kernels/list.h"

/* The 64-bit type that CUDA's atomic functions take. */
typedef unsigned long long atomic_u64;

/* These add the values of a whole warp to `total` with one atomic operation. Most values of a job
 * are 0, and cost only a vote. */
static __device__ void warp_reduce_add(uint64_t *total, uint64_t count)
{
    if (!__any_sync(0xffffffff, count != 0))
        return;
    for (int distance = 16; distance > 0; distance /= 2)
        count += __shfl_down_sync(0xffffffff, count, distance);
    if (threadIdx.x % 32 == 0)
        atomicAdd((atomic_u64 *)total, count);
}

static __device__ void warp_reduce_sum(double *total, double sum)
{
    if (!__any_sync(0xffffffff, sum != 0))
        return;
    for (int distance = 16; distance > 0; distance /= 2)
        sum += __shfl_down_sync(0xffffffff, sum, distance);
    if (threadIdx.x % 32 == 0)
        atomicAdd(total, sum);
}

/* Non-negative doubles sort like their bit patterns, so an integer atomicMax works on them. */
static __device__ void warp_reduce_max(double *total, double largest)
{
    if (!__any_sync(0xffffffff, largest > 0))
        return;
    for (int distance = 16; distance > 0; distance /= 2)
        largest = fmax(largest, __shfl_down_sync(0xffffffff, largest, distance));
    if (threadIdx.x % 32 == 0 && largest > *total)
        atomicMax((atomic_u64 *)total, bb_double_bits(largest));
}

/* Merges one thread's statistics into the job's. The details of a fault cannot be written
 * atomically, so they are written only by a job of a single item. */
static __device__ void merge_stats(bb_job_stats *job_stats, const bb_job_stats *thread_stats,
                                   bool is_single_item)
{
    warp_reduce_add(&job_stats->faults, thread_stats->faults);
    warp_reduce_add(&job_stats->nonfinite, thread_stats->nonfinite);
    warp_reduce_add(&job_stats->nonzero, thread_stats->nonzero);
    warp_reduce_add(&job_stats->unwritten, thread_stats->unwritten);
    warp_reduce_add(&job_stats->digest, thread_stats->digest);
    warp_reduce_sum(&job_stats->sum, thread_stats->sum);
    warp_reduce_sum(&job_stats->sum_of_squares, thread_stats->sum_of_squares);
    warp_reduce_sum(&job_stats->norms.error_squares, thread_stats->norms.error_squares);
    warp_reduce_sum(&job_stats->norms.exact_squares, thread_stats->norms.exact_squares);
    warp_reduce_add(&job_stats->norms.has_nonzero, thread_stats->norms.has_nonzero);
    warp_reduce_max(&job_stats->worst_ratio, thread_stats->worst_ratio);
    warp_reduce_max(&job_stats->largest, thread_stats->largest);
    if (thread_stats->faults > 0 && thread_stats->first_item < job_stats->first_item)
        atomicMin((atomic_u64 *)&job_stats->first_item, thread_stats->first_item);
    if (is_single_item && thread_stats->faults > 0)
        job_stats->fault = thread_stats->fault;
}

/* The bounds allow a thread 80 registers. Only rare paths need more, and they would keep too few
 * threads on an SM to hide the latency of memory. */
#define KERNEL(name, type)                                                                         \
    extern "C" __global__ void __launch_bounds__(BB_JOB_BLOCK_THREADS, 6) bb_##name(               \
        const __grid_constant__ type job, int64_t first, int64_t count, bb_job_stats *job_stats)   \
    {                                                                                              \
        bb_job_stats thread_stats = bb_empty_stats();                                              \
        int64_t threads = (int64_t)gridDim.x * blockDim.x;                                         \
        for (int64_t i = (int64_t)blockIdx.x * blockDim.x + threadIdx.x; i < count; i += threads)  \
            bb_##name##_item(&job, first + i, &thread_stats);                                      \
        if (job_stats)                                                                             \
            merge_stats(job_stats, &thread_stats, count == 1);                                     \
    }
BB_JOBS(KERNEL)

static __device__ int64_t global_timer_ns(void)
{
    int64_t now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

/* The global timer may tick only once per microsecond. Waiting for a tick makes its value exact at
 * the moment when the cycle counter is read. */
extern "C" __global__ void bb_sample_clock(bb_clock_sample *out)
{
    int64_t before = global_timer_ns(), now = before;
    for (int tries = 0; tries < 1000 && now == before; tries++)
        now = global_timer_ns();
    bb_clock_sample sample = {clock64(), now};
    asm volatile("mov.u32 %0, %%smid;" : "=r"(sample.sm_id));
    *out = sample;
}

/* Waits by counting cycles, because the global timer can be set back. */
extern "C" __global__ void bb_delay(int64_t cycles)
{
    for (int64_t start = clock64(); (uint64_t)(clock64() - start) < (uint64_t)cycles;)
        continue;
}
