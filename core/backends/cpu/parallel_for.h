/* Running a job on the host's processors. */
#ifndef BB_BACKENDS_CPU_PARALLEL_FOR_H
#define BB_BACKENDS_CPU_PARALLEL_FOR_H

#include "core/kernels/list.h"

/* Merges what it finds into `stats`, which may be NULL. */
void bb_cpu_run_job(const bb_job *job, bb_job_stats *stats);

#endif
