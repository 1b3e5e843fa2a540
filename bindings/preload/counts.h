/* Counts the program's calls, and says things to the user. Under `blasbench apply`, all processes
 * share one file of counts, which the variable BLASBENCH_COUNTS names. */
#ifndef BB_PRELOAD_COUNTS_H
#define BB_PRELOAD_COUNTS_H

/* The file has one 64-bit integer for each of these. scripts/blasbench/tools/apply.lua reads it. */
typedef enum {
    BB_CALLS_SEEN,
    BB_CALLS_CHANGED,
    BB_CALLS_WITHOUT_WORKSPACE, /* They have a winner, but not the workspace that it needs. */
    BB_WARNINGS,
    BB_COUNTERS
} bb_counter;

void bb_count(bb_counter counter);

/* Says why the tuning is not applied. Only the first such warning is printed. */
void bb_warn_once(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
