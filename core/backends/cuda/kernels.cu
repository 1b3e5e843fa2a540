/* One kernel for each job, and two that read the clocks. All that the jobs compute is in core/jobs,
 * which the CPU device runs too. */
#include "core/backends/cuda/clock_stamp.h"
#include "core/kernels/list.h"

typedef unsigned long long counter;

static __device__ void add_from_warp(uint64_t *total, uint64_t count)
{
    for (int distance = 16; distance > 0; distance /= 2)
        count += __shfl_down_sync(0xffffffff, count, distance);
    if (threadIdx.x % 32 == 0 && count > 0)
        atomicAdd((counter *)total, count);
}

static __device__ void merge(bb_job_stats *all, const bb_job_stats *mine, bool alone)
{
    add_from_warp(&all->faults, mine->faults);
    add_from_warp(&all->nonfinite, mine->nonfinite);
    add_from_warp(&all->nonzero, mine->nonzero);
    if (mine->first_item < all->first_item)
        atomicMin((counter *)&all->first_item, mine->first_item);
    /* Doubles that are not negative have the order of their bits. */
    if (mine->worst_ratio > all->worst_ratio)
        atomicMax((counter *)&all->worst_ratio, bb_double_bits(mine->worst_ratio));
    if (mine->largest > all->largest)
        atomicMax((counter *)&all->largest, bb_double_bits(mine->largest));
    if (alone && mine->faults > 0)
        all->fault = mine->fault;
}

#define KERNEL(name, type)                                                                         \
    extern "C" __global__ void bb_##name(const __grid_constant__ type job, int64_t first,          \
                                         int64_t count, bb_job_stats *all)                         \
    {                                                                                              \
        bb_job_stats mine = bb_empty_stats();                                                      \
        int64_t threads = (int64_t)gridDim.x * blockDim.x;                                         \
        for (int64_t i = (int64_t)blockIdx.x * blockDim.x + threadIdx.x; i < count; i += threads)  \
            bb_##name##_item(&job, first + i, &mine);                                              \
        if (all)                                                                                   \
            merge(all, &mine, count == 1);                                                         \
    }
BB_JOBS(KERNEL)

static __device__ int64_t nanoseconds(void)
{
    int64_t now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

/* The timer may move only once a microsecond, so this waits for it to move. */
extern "C" __global__ void bb_sample_clock(bb_clock_sample *sample_clock)
{
    int64_t before = nanoseconds(), now = before;
    for (int tries = 0; tries < 1000 && now == before; tries++)
        now = nanoseconds();
    bb_clock_sample read = {clock64(), now};
    asm volatile("mov.u32 %0, %%smid;" : "=r"(read.processor));
    *sample_clock = read;
}

/* It counts cycles, since the timer can be set back. */
extern "C" __global__ void bb_delay(int64_t cycles)
{
    for (int64_t start = clock64(); (uint64_t)(clock64() - start) < (uint64_t)cycles;)
        continue;
}
