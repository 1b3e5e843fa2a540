/* The host as a device. Its work is done by the time that it has been queued. */
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/backends/cpu/cblas.h"
#include "core/backends/cpu/parallel_for.h"
#include "core/base/format.h"

/* Finds the first line of a file that starts with `label`, and copies the rest of it. */
static bool read_field(const char *path, const char *label, char *value, size_t size)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    char line[256];
    bool found = false;
    while (!found && fgets(line, sizeof line, file))
        found = strncmp(line, label, strlen(label)) == 0;
    fclose(file);
    if (found) {
        const char *rest = line + strlen(label);
        rest += strspn(rest, " \t:");
        bb_snprintf(value, size, "%.*s", (int)strcspn(rest, "\n"), rest);
    }
    return found;
}

static double read_number(const char *path, const char *label, double otherwise)
{
    char text[64];
    if (!read_field(path, label, text, sizeof text) || *text < '0' || *text > '9')
        return otherwise;
    return (double)strtoull(text, NULL, 10);
}

static double physical_bytes(void)
{
    return (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
}

/* In a container the control group's limit comes long before the machine's. */
static double free_bytes(bb_device *device)
{
    (void)device;
    double machine = 1024 * read_number("/proc/meminfo", "MemAvailable", physical_bytes() / 1024);
    double group = read_number("/sys/fs/cgroup/memory.max", "", INFINITY);
    if (isfinite(group))
        group -= read_number("/sys/fs/cgroup/memory.stat", "anon ", 0);
    return fmax(0, fmin(machine, group));
}

static double cache_fact(int processor, int index, const char *name)
{
    char path[96];
    bb_snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu%d/cache/index%d/%s", processor,
                index, name);
    return read_number(path, "", -1);
}

/* All the last-level caches that this process can reach. Each is known by its first processor. */
static int64_t cache_bytes(void)
{
    cpu_set_t allowed, counted;
    CPU_ZERO(&counted);
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        return 0;
    double kibibytes = 0;
    for (int processor = 0, last = 4; processor < CPU_SETSIZE; processor++) {
        if (!CPU_ISSET(processor, &allowed))
            continue;
        while (last > 0 && cache_fact(processor, last, "size") < 0)
            last--;
        int first = (int)cache_fact(processor, last, "shared_cpu_list");
        if (first >= 0 && !CPU_ISSET(first, &counted)) {
            CPU_SET(first, &counted);
            kibibytes += fmax(0, cache_fact(processor, last, "size"));
        }
    }
    return (int64_t)(1024 * kibibytes);
}

static bool open_device(bb_device *device, const char *library, bb_error *error)
{
    bb_device_info *info = &device->info;
    if (!read_field("/proc/cpuinfo", "model name", info->card, sizeof info->card))
        bb_snprintf(info->card, sizeof info->card, "CPU");
    info->memory_bytes = (int64_t)physical_bytes();
    info->l2_bytes = cache_bytes();
    info->processors = bb_cpu_processors();
    device->state = calloc(1, sizeof(bb_cblas));
    if (!device->state)
        return bb_fail(error, BB_NO_MEMORY, "out of host memory");
    return bb_cblas_load(device->state, library, info, error);
}

static void close_device(bb_device *device)
{
    free(device->state);
}

static bool allocate(bb_device *device, size_t bytes, bool pinned, void **data, bb_error *error)
{
    (void)device, (void)pinned;
    return posix_memalign(data, 256, bytes) == 0 ||
           bb_fail(error, BB_NO_MEMORY, "needs %s (%zu bytes), which the host would not give",
                   bb_bytes_text((double)bytes).text, bytes);
}

static void release(bb_device *device, void *data, bool pinned)
{
    (void)device, (void)pinned;
    free(data);
}

/* A stream's state is the times of its marks. */
static bool stream_open(bb_stream *stream, bool private, bb_error *error)
{
    (void)private;
    stream->state = calloc(BB_EVENTS, sizeof(double));
    return stream->state || bb_fail(error, BB_NO_MEMORY, "out of host memory");
}

static void stream_close(bb_stream *stream)
{
    free(stream->state);
}

static bool copy(bb_stream *stream, void *to, const void *from, size_t bytes, bb_error *error)
{
    (void)stream, (void)error;
    memcpy(to, from, bytes);
    return true;
}

static bool launch(bb_stream *stream, const bb_job *job, bb_job_stats *stats, bb_error *error)
{
    (void)stream, (void)error;
    bb_cpu_run_job(job, stats);
    return true;
}

static bool event_record(bb_stream *stream, int index, bb_error *error)
{
    (void)error;
    ((double *)stream->state)[index] = bb_now();
    return true;
}

static bool event_query(bb_stream *stream, int index, bool *done, bb_error *error)
{
    (void)stream, (void)index, (void)error;
    *done = true;
    return true;
}

static bool event_elapsed(bb_stream *stream, int from, int to, double *seconds, bb_error *error)
{
    (void)error;
    const double *events = stream->state;
    *seconds = events[to] - events[from];
    return true;
}

static const bb_impl *const impls[] = {&bb_cblas_impl, &bb_reference_impl, NULL};

const bb_backend bb_cpu_backend = {
    .impls = impls,
    .mixed = &bb_cblas_impl,
    .general = &bb_reference_impl,
    .open = open_device,
    .close = close_device,
    .free_bytes = free_bytes,
    .allocate = allocate,
    .release = release,
    .stream_open = stream_open,
    .stream_close = stream_close,
    .copy = copy,
    .launch = launch,
    .event_record = event_record,
    .event_query = event_query,
    .event_elapsed = event_elapsed,
};
