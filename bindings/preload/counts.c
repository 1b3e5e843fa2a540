#include "bindings/preload/counts.h"

#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static _Atomic uint64_t own_counts[BB_COUNTERS];
static _Atomic uint64_t *counts = own_counts;
static pid_t counting_process; /* A child of fork inherits the counts, and must not report them. */

/* The counts in a mapped file outlive any end of the process, a crash too. */
static void map_counts(void)
{
    counting_process = getpid();
    const char *path = getenv("BLASBENCH_COUNTS");
    int file = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
    if (file < 0)
        return;
    if (lseek(file, 0, SEEK_END) == sizeof own_counts) {
        void *shared = mmap(NULL, sizeof own_counts, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
        if (shared != MAP_FAILED)
            counts = shared;
    }
    close(file);
}

/* Returns the count before this one. */
static uint64_t add_one(bb_counter counter)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, map_counts);
    return atomic_fetch_add_explicit(&counts[counter], 1, memory_order_relaxed);
}

void bb_count(bb_counter counter)
{
    add_one(counter);
}

void bb_warn_once(const char *format, ...)
{
    if (add_one(BB_WARNINGS) > 0)
        return;
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    for (char *letter = message; *letter; letter++)
        if (*letter < ' ' || *letter > '~')
            *letter = '?';
    fprintf(stderr, "blasbench: %s\n", message);
}

/* Without `blasbench apply`, each process that has made GEMM calls reports them itself. */
__attribute__((destructor)) static void report_own_counts(void)
{
    if (own_counts[BB_CALLS_SEEN] > 0 && getpid() == counting_process)
        fprintf(stderr, "blasbench: the tuning changed %" PRIu64 " of %" PRIu64 " GEMM calls\n",
                (uint64_t)own_counts[BB_CALLS_CHANGED], (uint64_t)own_counts[BB_CALLS_SEEN]);
}
