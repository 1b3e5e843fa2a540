/* Runs a fill or compare job on the CPU, with its items divided among threads. */
#ifndef BB_BACKENDS_CPU_PARALLEL_FOR_H
#define BB_BACKENDS_CPU_PARALLEL_FOR_H

#include "core/kernels/list.h"

/* Merges the job's statistics into `stats`, which may be NULL. */
void bb_cpu_run_job(const bb_job *job, bb_job_stats *stats);

#endif
