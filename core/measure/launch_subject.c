/* The launch of a user's kernel or script as a subject. It brings its own data, so there are no
 * operands to fill, and no reference to check it against. */
#include "core/measure/subject_kind.h"
#include "core/timing/l2_flush.h"

typedef struct {
    bb_subject subject;
    bb_handle *handle;
    void *flush_block; /* NULL with a warm cache */
} launch_state;

static launch_state *state_of(bb_subject *subject)
{
    return (launch_state *)subject;
}

static bool open_subject(bb_subject *subject, bb_harness *harness, const bb_case *cases, int count,
                         bb_error *error)
{
    (void)count;
    subject->cold = cases->call.value[BB_KEY_cache] == BB_CACHE_COLD;
    subject->capturable = true;
    subject->phases = 1;
    state_of(subject)->handle = harness->handle;
    if (!subject->cold)
        return true;
    if (!bb_pool_reserve(harness->device, &harness->pool, bb_l2_eviction_bytes(harness->device),
                         error))
        return false;
    state_of(subject)->flush_block = harness->pool.data;
    return true;
}

/* A launch that can be reset starts from the same data each time, so it is timed alone. */
static void select_candidate(bb_subject *subject)
{
    subject->resets_on_host = subject->candidate->prepared.impl->reset != NULL;
    subject->calls_before_refill = subject->resets_on_host ? 1 : INT64_MAX;
}

static bool restore_data(bb_subject *subject, bb_error *error)
{
    bb_prepared *prepared = &subject->candidate->prepared;
    return !prepared->impl->reset || prepared->impl->reset(prepared, error);
}

static bool prepare(bb_subject *subject, bb_error *error)
{
    bb_candidate *candidate = subject->candidate;
    candidate->prepared.handle = state_of(subject)->handle;
    candidate->prepared.device_addresses = candidate->call->data;
    return candidate->prepared.impl->prepare(&candidate->prepared, candidate->call, error);
}

static bool start(bb_subject *subject, const bb_case *what, bb_error *error)
{
    (void)what;
    if (subject->cold)
        return bb_l2_flush_prepare(subject->stream, state_of(subject)->flush_block, error);
    return true;
}

static bool has_work(const bb_subject *subject)
{
    (void)subject;
    return true;
}

static bool launch_once(bb_subject *subject, bb_error *error)
{
    bb_candidate *candidate = subject->candidate;
    return candidate->prepared.impl->run(&candidate->prepared, candidate->call, error);
}

static bool launch_and_wait(bb_subject *subject, bb_error *error)
{
    if (!restore_data(subject, error) || !launch_once(subject, error))
        return false;
    double queued_at = bb_now();
    if (!bb_stream_wait(subject->stream, BB_ALL_WORK, subject->deadline, error))
        return false;
    bb_cooldown_add_load(subject->cooldown, bb_now() - queued_at);
    return true;
}

/* A launch can leave no work behind, so its snapshot has no elements. */
static bool audit(bb_subject *subject, const bb_case *what, bb_audit_times *times, bb_error *error)
{
    bb_audited_call call = {subject, what->audit};
    if (!bb_audit_time_snapshots(&call, times, error))
        return false;
    return bb_audit_time_call(&call, &times->new_data, &times->enqueue, error);
}

/* The launch's buffers have no copies, so a cold cache needs a flush before every launch. */
static bb_sequence plan(const bb_subject *subject, int64_t calls, double max_calls)
{
    (void)max_calls;
    int64_t rounds = subject->cold ? 1 : bb_min(calls, subject->calls_before_refill);
    return (bb_sequence){.copies = 1, .rounds = rounds, .flushes = subject->cold};
}

static bool reset(bb_subject *subject, const bb_sequence *sequence, int64_t count, bb_error *error)
{
    (void)count;
    if (!restore_data(subject, error))
        return false;
    if (sequence->flushes)
        return bb_l2_flush(subject->stream, state_of(subject)->flush_block, error);
    return true;
}

static bool enqueue(bb_subject *subject, const bb_sequence *sequence, int phase, bb_error *error)
{
    (void)phase;
    for (int64_t round = 0; round < sequence->rounds; round++)
        if (!launch_once(subject, error))
            return false;
    return true;
}

static const bb_subject_methods methods = {
    .select = select_candidate, .plan = plan, .reset = reset, .enqueue = enqueue};

const bb_subject_kind bb_launch_subject = {
    .methods = &methods,
    .size = sizeof(launch_state),
    .open = open_subject,
    .prepare = prepare,
    .start = start,
    .has_work = has_work,
    .call = launch_once,
    .warm_up = launch_and_wait,
    .finish = launch_and_wait,
    .audit = audit,
};
