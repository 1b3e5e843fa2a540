/* Running a job on the host's processors. */
#ifndef BB_CPU_JOBS_H
#define BB_CPU_JOBS_H

#include "core/jobs/jobs.h"

/* Merges what it finds into `findings`, which may be NULL. */
void bb_cpu_run_job(const bb_job *job, bb_findings *findings);

/* The processors that this process may use. */
int bb_cpu_processors(void);

#endif
