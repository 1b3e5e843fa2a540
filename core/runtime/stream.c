#include "core/runtime/stream.h"

#include <stdlib.h>

#include "core/runtime/timed_code.h"

bool bb_stream_open(bb_device *device, bool non_blocking, bb_stream **out, bb_error *error)
{
    bb_stream *stream = malloc(sizeof *stream);
    if (!stream)
        return bb_fail(error, BB_NO_MEMORY, "out of host memory");
    *stream = (bb_stream){.device = device, .references = 1};
    bool ok = bb_device_enter(device, error);
    if (ok) {
        ok = device->backend->stream_open(stream, non_blocking, error);
        bb_device_leave(device);
    }
    if (ok)
        *out = stream;
    else
        bb_stream_release(stream);
    return ok;
}

bool bb_stream_borrow(bb_device *device, void *native, bb_stream **out, bb_error *error)
{
    bb_stream *stream = malloc(sizeof *stream);
    if (!stream)
        return bb_fail(error, BB_NO_MEMORY, "out of host memory");
    *stream =
        (bb_stream){device, .native = native, .references = 1, .next_lent = device->lent_streams};
    device->lent_streams = stream;
    *out = stream;
    return true;
}

void bb_stream_give_back(bb_stream *stream)
{
    for (bb_stream **link = &stream->device->lent_streams; *link; link = &(*link)->next_lent) {
        if (*link == stream) {
            *link = stream->next_lent;
            stream->native = NULL;
            stream->taken_back = true;
            return;
        }
    }
}

bb_stream *bb_stream_retain(bb_stream *stream)
{
    if (stream)
        stream->references++;
    return stream;
}

void bb_stream_release(bb_stream *stream)
{
    if (!stream || --stream->references > 0)
        return;
    bb_stream_give_back(stream);
    bb_error ignored;
    if (stream->state && bb_device_enter(stream->device, &ignored)) {
        stream->device->backend->stream_close(stream);
        bb_device_leave(stream->device);
    }
    free(stream);
}

static bool poll_until_done(bb_stream *stream, int event, const bb_deadline *deadline,
                            bb_error *error)
{
    bb_device *device = stream->device;
    double start = bb_now();
    for (;;) {
        bool done;
        if (!device->backend->event_query(stream, event, &done, error)) {
            device->lost = *error;
            return false;
        }
        if (!bb_deadline_check(deadline, error))
            return false;
        if (done)
            return true;
        bb_yield_if_long(bb_now() - start);
    }
}

bool bb_stream_wait(bb_stream *stream, int event, const bb_deadline *deadline, bb_error *error)
{
    bool is_default_stream = !stream->state && !stream->native;
    bb_timed_code *code = bb_timed_code_running();
    if (code) {
        deadline = code->deadline;
        if (!bb_timed_code_needs_host(error))
            return false;
        /* The timed stream has taken the work that was meant for the default one. */
        if (is_default_stream && bb_timed_code_queues_on(stream->device) &&
            !poll_until_done(code->stream, BB_ALL_WORK, deadline, error))
            return false;
    }
    if (is_default_stream) {
        /* A lent stream may be non-blocking, and then the default stream does not wait for it. */
        for (bb_stream *lent = stream->device->lent_streams; lent; lent = lent->next_lent)
            if (!poll_until_done(lent, BB_ALL_WORK, deadline, error))
                return false;
    }
    return poll_until_done(stream, event, deadline, error);
}

bool bb_synchronize(bb_device *device, bb_stream *stream, const bb_deadline *deadline,
                    bb_error *error)
{
    bb_stream default_stream = {.device = device};
    if (!bb_device_enter(device, error))
        return false;
    bool ok = bb_stream_wait(stream ? stream : &default_stream, BB_ALL_WORK, deadline, error);
    bb_device_leave(device);
    return ok;
}

void bb_stream_use_default(bb_stream *stream, bool uses_default)
{
    const bb_backend *backend = stream->device->backend;
    if (backend->stream_use_default && stream->uses_default != uses_default)
        backend->stream_use_default(stream, uses_default);
    stream->uses_default = uses_default;
}

bool bb_stream_copy(bb_stream *stream, void *to, const void *from, size_t bytes,
                    const bb_deadline *deadline, bb_error *error)
{
    /* Wait here first. A copy to pageable memory would otherwise wait for the earlier work inside
     * the driver, where the deadline cannot end the wait. */
    if (!bb_stream_wait(stream, BB_ALL_WORK, deadline, error))
        return false;
    if (bytes > 0 && !stream->device->backend->copy(stream, to, from, bytes, error))
        return false;
    return bb_stream_wait(stream, BB_ALL_WORK, NULL, error);
}

static bool run_and_collect(bb_stream *stream, const bb_job *jobs, int count, bb_job_stats *stats,
                            const bb_deadline *deadline, bb_error *error)
{
    const bb_backend *backend = stream->device->backend;
    const bb_collect_stats_job *memory = &stream->device->job_stats;
    bool launched = true;
    for (int i = 0; i < count && launched; i++)
        launched = backend->launch(stream, &jobs[i], &memory->on_device[i], error);
    /* This is queued even after a failure, because it also empties the statistics. */
    bb_job collect = {BB_JOB_collect_stats, memory, 0, count};
    launched = backend->launch(stream, &collect, NULL, error) && launched;
    /* A launch also fails after a fault in earlier work. The wait then reports the real cause. */
    if (!bb_stream_wait(stream, BB_ALL_WORK, deadline, error) || !launched)
        return false;
    memcpy(stats, memory->on_host, (size_t)count * sizeof *stats);
    return true;
}

bool bb_stream_run_jobs(bb_stream *stream, const bb_job *jobs, int count, bb_job_stats *stats,
                        const bb_deadline *deadline, bb_error *error)
{
    if (!run_and_collect(stream, jobs, count, stats, deadline, error))
        return false;
    for (int i = 0; i < count; i++) {
        if (stats[i].faults == 0)
            continue;
        /* The details of a fault are not merged across threads, so run the first bad item alone. */
        bb_job first_item = {jobs[i].kind, jobs[i].description, (int64_t)stats[i].first_item, 1};
        bb_job_stats first;
        if (!run_and_collect(stream, &first_item, 1, &first, deadline, error))
            return false;
        stats[i].fault = first.fault;
    }
    return true;
}
