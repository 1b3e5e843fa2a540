/* A BLAS call on a fixture as a subject. The check and the timing use the same fixture, so they
 * make exactly the same call. While it is timed, its outputs are refilled before they can overflow
 * or decay to zero. */
#include "core/call/flops.h"
#include "core/call/lt_operands.h"
#include "core/check/check.h"
#include "core/check/determinism.h"
#include "core/check/relative_error.h"
#include "core/fixture/arena.h"
#include "core/fixture/timed_inputs.h"
#include "core/measure/blas_call_audit.h"
#include "core/measure/emulation.h"
#include "core/measure/subject_kind.h"
#include "core/timing/l2_flush.h"

/* If refills are more frequent than this, to inspect the output before each would stall every
 * sample. */
enum { MIN_CALLS_TO_INSPECT = 1024 };

/* With fewer non-zero elements than this, all of them could become zero by chance. */
enum { MIN_NONZEROS = 32 };

typedef struct {
    bb_subject subject;
    bb_fixture fixture;
    int64_t calls;         /* On each copy of the operands, since the outputs were last filled. */
    int64_t filled_copies; /* How many copies hold data. */
    bool had_nonzeros;     /* The first call's output was such that all zeros would mean decay. */
    bool may_cancel;       /* As in bb_timed_inputs. */
} call_state;

static call_state *state_of(bb_subject *subject)
{
    return (call_state *)subject;
}

static bb_fixture *fixture_of(bb_subject *subject)
{
    return &state_of(subject)->fixture;
}

/* --- Setting up and checking --- */

static bool open_subject(bb_subject *subject, bb_harness *harness, const bb_case *cases, int count,
                         bb_error *error)
{
    double scratch = 0;
    for (const bb_case *what = cases; what < cases + count; what++) {
        if (what->check && !what->impl->is_reference)
            scratch = fmax(scratch, bb_check_scratch(&what->call));
        if (what->sampling.recheck)
            scratch = fmax(scratch, bb_determinism_scratch(&what->call));
    }
    bb_fixture *fixture = fixture_of(subject);
    bb_call call = cases->call;
    if (harness->device->info.environment_emulates_f64 &&
        call.value[BB_KEY_compute] == BB_COMPUTE_F64)
        bb_lt_operands_add_bit_count(&call);
    if (!bb_fixture_open(fixture, harness->handle, &harness->pool, &call, scratch,
                         subject->deadline, error))
        return false;
    subject->cold = cases->call.value[BB_KEY_cache] == BB_CACHE_COLD;
    subject->capturable = !fixture->staging && !fixture->host_array;
    return true;
}

static void close_subject(bb_subject *subject)
{
    bb_fixture_close(fixture_of(subject));
}

static void select_candidate(bb_subject *subject)
{
    bb_fixture_select(fixture_of(subject), &subject->candidate->prepared, subject->candidate->call);
}

static bool prepare(bb_subject *subject, bb_error *error)
{
    return bb_fixture_prepare(fixture_of(subject), error);
}

static bool check(bb_subject *subject, bb_accuracy *accuracy, bb_error *error)
{
    return bb_check(fixture_of(subject), subject->candidate->call, accuracy, error);
}

static bool has_work(const bb_subject *subject)
{
    return bb_call_bytes(subject->candidate->call) > 0;
}

static bool call_once(bb_subject *subject, bb_error *error)
{
    return bb_fixture_call(fixture_of(subject), 0, error);
}

static bool read_emulation(bb_subject *subject, bb_measurement *result, bb_error *error)
{
    return bb_read_emulation(fixture_of(subject), result, error);
}

/* --- Keeping the timed data sound --- */

static bool start(bb_subject *subject, const bb_case *what, bb_error *error)
{
    call_state *state = state_of(subject);
    bb_fixture *fixture = &state->fixture;
    bb_timed_inputs inputs =
        bb_choose_timed_inputs(fixture, &what->call, what->amplitude, &what->data);
    subject->phases = inputs.phases;
    subject->calls_before_refill = inputs.calls_before_refill;
    state->may_cancel = inputs.may_cancel;
    state->calls = 0;
    state->filled_copies = 1;
    state->had_nonzeros = false;

    for (bb_slot slot = 0; slot < BB_SLOT_COUNT; slot++)
        if (!bb_fixture_fill(fixture, slot, inputs.pattern[slot], error))
            return false;
    const bb_number *scalar = what->call.scalar;
    if (!bb_fixture_set_scalars(fixture, 0, scalar[BB_SLOT_alpha], scalar[BB_SLOT_beta], error) ||
        !bb_fixture_set_scalars(fixture, 1, inputs.second_alpha, inputs.second_beta, error))
        return false;
    if (!bb_arena_transfer(fixture, BB_STAGE_INPUTS, error))
        return false;
    if (subject->cold)
        return bb_l2_flush_prepare(subject->stream, fixture->scratch, error);
    return true;
}

/* Waits for the output and counts its non-zero elements. Fails if any element is not finite. */
static bool inspect_output(bb_fixture *fixture, uint64_t *nonzeros, bb_error *error)
{
    bb_slot output = bb_call_output(&fixture->call);
    bb_job_stats stats;
    if (!bb_fixture_inspect(fixture, output, &stats, error))
        return false;
    *nonzeros = stats.nonzero;
    if (stats.nonfinite > 0)
        return bb_fail(error, BB_MISLEADING,
                       "%s is not finite on the data to be timed, so a time would mislead; if it "
                       "overflowed, use a smaller alpha or beta, or other data",
                       bb_slot_name(output));
    return true;
}

static bool check_not_decayed(const call_state *state, uint64_t nonzeros, bb_error *error)
{
    if (nonzeros == 0 && state->had_nonzeros)
        return bb_fail(
            error, BB_MISLEADING,
            "the output decayed to zero while it was timed, so the time would mislead; use "
            "scalars nearer to 1");
    return true;
}

/* A refill would hide an overflow or a decay, so look for them first. */
static bool check_before_refill(call_state *state, bb_error *error)
{
    uint64_t nonzeros;
    if (!inspect_output(&state->fixture, &nonzeros, error))
        return false;
    if (state->may_cancel)
        return true;
    return check_not_decayed(state, nonzeros, error);
}

static bool refill_outputs(bb_subject *subject, bb_error *error)
{
    call_state *state = state_of(subject);
    bb_fixture *fixture = &state->fixture;
    state->calls = 0;
    for (const bb_argument *argument = fixture->call.routine->arguments; argument->name;
         argument++) {
        if (argument->kind != BB_ARG_INOUT)
            continue;
        bb_slot slot = (bb_slot)argument->id;
        if (!bb_fixture_refill(fixture, slot, error) ||
            !bb_arena_replicate(fixture, slot, state->filled_copies, error))
            return false;
    }
    return true;
}

static bool needs_refill(const call_state *state, int64_t calls)
{
    return calls > state->subject.calls_before_refill - state->calls;
}

/* Accounts for more calls on each copy, and first refills the outputs if they would not last. */
static bool reserve_calls(call_state *state, int64_t calls, bb_error *error)
{
    if (needs_refill(state, calls)) {
        bool inspects = state->subject.calls_before_refill >= MIN_CALLS_TO_INSPECT;
        if (inspects && !check_before_refill(state, error))
            return false;
        if (!refill_outputs(&state->subject, error))
            return false;
    }
    state->calls += calls;
    return true;
}

/* Makes one call in each phase, and counts the non-zero elements that the first one leaves. */
static bool run_phases(call_state *state, uint64_t *nonzeros, bb_error *error)
{
    int phases = state->subject.phases;
    if (!reserve_calls(state, phases, error) || !bb_fixture_call(&state->fixture, 0, error))
        return false;
    double queued_at = bb_now();
    if (!inspect_output(&state->fixture, nonzeros, error))
        return false;
    bb_cooldown_add_load(state->subject.cooldown, phases * (bb_now() - queued_at));
    if (phases == 2)
        return bb_fixture_call(&state->fixture, 1, error);
    return true;
}

static bool warm_up(bb_subject *subject, bb_error *error)
{
    call_state *state = state_of(subject);
    uint64_t nonzeros;
    if (!run_phases(state, &nonzeros, error))
        return false;
    /* ReLU with a negative beta gives zeros on every second call, and that is no decay. */
    const bb_call *call = &state->fixture.call;
    bool alternates =
        bb_epilogue_of(call).activation != BB_LINEAR && call->scalar[BB_SLOT_beta].re < 0;
    state->had_nonzeros = nonzeros >= MIN_NONZEROS && !alternates;
    return true;
}

static bool finish(bb_subject *subject, bb_error *error)
{
    call_state *state = state_of(subject);
    /* Another candidate may have written the count of emulated bits. */
    if (!bb_fixture_refill(&state->fixture, BB_SLOT_bits, error))
        return false;
    if (needs_refill(state, subject->phases) && !check_before_refill(state, error))
        return false;
    uint64_t nonzeros;
    if (!run_phases(state, &nonzeros, error))
        return false;
    return check_not_decayed(state, nonzeros, error);
}

static bool audit(bb_subject *subject, const bb_case *what, bb_audit_times *times, bb_error *error)
{
    if (!start(subject, what, error) || !warm_up(subject, error))
        return false;
    return bb_audit_blas_call(subject, fixture_of(subject), &what->audit, times, error);
}

/* --- One call on the case's own data --- */

static bool call_on_own_data(bb_subject *subject, const bb_case *what, bb_job_stats *output,
                             bb_error *error)
{
    bb_fixture *fixture = fixture_of(subject);
    if (!start(subject, what, error) || !bb_fixture_call(fixture, 0, error))
        return false;
    return bb_fixture_inspect(fixture, bb_call_output(&what->call), output, error);
}

/* The rounding pass stands for the default fill, which has the same distribution. Only a product
 * has a reference that holds for any data. */
static bool measure_errors(bb_subject *subject, const bb_case *what, bb_accuracy *accuracy,
                           bb_error *error)
{
    const bb_call *call = &what->call;
    if (call->form.kind != BB_FORM_PRODUCT) {
        if (call->has_user_data)
            accuracy->relative_error = NAN;
        return true;
    }
    bool has_default_data =
        !call->has_user_data && call->value[BB_KEY_fill] == BB_UNIFORM && what->amplitude == 0;
    if (has_default_data && !what->end_to_end)
        return true;
    bb_fixture *fixture = fixture_of(subject);
    bb_job_stats stats;
    if (!call_on_own_data(subject, what, &stats, error))
        return false;
    accuracy->relative_error = NAN;
    if (stats.nonfinite > 0)
        return true;
    if (!bb_measure_relative_error(fixture, false, &accuracy->relative_error, error))
        return false;
    if (!what->end_to_end)
        return true;
    return bb_measure_relative_error(fixture, true, &accuracy->end_to_end_error, error);
}

static bool hash_output(bb_subject *subject, const bb_case *what, uint64_t *digest, bb_error *error)
{
    bb_job_stats stats;
    if (!call_on_own_data(subject, what, &stats, error))
        return false;
    *digest = stats.digest;
    return true;
}

static bool copy_operands(bb_subject *subject, const bb_case *what, bb_error *error)
{
    bb_fixture *fixture = fixture_of(subject);
    for (bb_slot slot = 0; slot < BB_SLOT_COUNT; slot++)
        if (what->before[slot] && !bb_fixture_copy_out(fixture, slot, what->before[slot], error))
            return false;
    bb_job_stats stats[BB_SLOT_COUNT];
    if (!bb_fixture_call(fixture, 0, error) || !bb_fixture_inspect_all(fixture, stats, error))
        return false;
    for (bb_slot slot = 0; slot < BB_SLOT_COUNT; slot++)
        if (what->after[slot] && !bb_fixture_copy_out(fixture, slot, what->after[slot], error))
            return false;
    return bb_stream_wait(fixture->stream, BB_ALL_WORK, fixture->deadline, error);
}

/* --- Sequences of calls --- */

static bb_sequence plan(const bb_subject *subject, int64_t calls, double max_calls)
{
    const bb_fixture *fixture = &((const call_state *)subject)->fixture;
    int64_t copies = fixture->copies;
    if (subject->cold) {
        bool too_few_to_evict = (double)copies < bb_copies_to_evict(fixture);
        bool too_many_for_a_round = (double)copies > fmax((double)calls, max_calls);
        if (too_few_to_evict || too_many_for_a_round)
            return (bb_sequence){.copies = bb_min(copies, calls), .rounds = 1, .flushes = true};
    } else {
        copies = bb_min(copies, calls);
    }
    /* Every phase gets the same number of rounds. */
    int64_t phases = subject->phases;
    int64_t rounds_per_phase =
        bb_min(bb_divide_up(calls, copies * phases), subject->calls_before_refill / phases);
    return (bb_sequence){.copies = copies, .rounds = phases * bb_max(1, rounds_per_phase)};
}

static bool reset(bb_subject *subject, const bb_sequence *sequence, int64_t count, bb_error *error)
{
    call_state *state = state_of(subject);
    int64_t calls = sequence->rounds * count;
    bool has_written = needs_refill(state, calls);
    if (!reserve_calls(state, calls, error))
        return false;
    if (sequence->copies > state->filled_copies) {
        for (bb_slot slot = 0; slot < BB_SLOT_COUNT; slot++)
            if (!bb_arena_replicate(&state->fixture, slot, sequence->copies, error))
                return false;
        state->filled_copies = sequence->copies;
        has_written = true;
    }
    /* Whatever was just written is in the cache. */
    if (sequence->flushes || (subject->cold && has_written))
        return bb_l2_flush(subject->stream, state->fixture.scratch, error);
    return true;
}

static bool call_with_transfers(bb_fixture *fixture, int phase, bb_error *error)
{
    if (!fixture->staging)
        return bb_fixture_call(fixture, phase, error);
    if (!bb_arena_transfer(fixture, BB_SEND_INPUTS, error) ||
        !bb_fixture_call(fixture, phase, error))
        return false;
    return bb_arena_transfer(fixture, BB_FETCH_OUTPUTS, error);
}

static bool enqueue_rounds(bb_subject *subject, const bb_sequence *sequence, int phase,
                           bb_error *error)
{
    bb_fixture *fixture = fixture_of(subject);
    for (int64_t round = 0; round < sequence->rounds; round++) {
        for (int64_t copy = 0; copy < sequence->copies; copy++) {
            bb_arena_select_copy(fixture, copy);
            if (!call_with_transfers(fixture, phase, error))
                return false;
        }
        phase = (phase + 1) % subject->phases;
    }
    return true;
}

static bool enqueue(bb_subject *subject, const bb_sequence *sequence, int phase, bb_error *error)
{
    bool ok = enqueue_rounds(subject, sequence, phase, error);
    bb_arena_select_copy(fixture_of(subject), 0);
    return ok;
}

static bool recheck_begin(bb_subject *subject, bb_error *error)
{
    return bb_determinism_begin(fixture_of(subject), error);
}

static bool recheck_sample(bb_subject *subject, int64_t sample, bb_error *error)
{
    return bb_determinism_sample(fixture_of(subject), sample, error);
}

static bool recheck_end(bb_subject *subject, int64_t samples, bb_error *error)
{
    return bb_determinism_end(fixture_of(subject), samples, error);
}

static const bb_subject_methods methods = {
    .select = select_candidate,
    .plan = plan,
    .reset = reset,
    .enqueue = enqueue,
    .recheck_begin = recheck_begin,
    .rewind = refill_outputs,
    .recheck_sample = recheck_sample,
    .recheck_end = recheck_end,
};

const bb_subject_kind bb_blas_call_subject = {
    .methods = &methods,
    .size = sizeof(call_state),
    .open = open_subject,
    .close = close_subject,
    .prepare = prepare,
    .check = check,
    .measure_errors = measure_errors,
    .hash_output = hash_output,
    .start = start,
    .has_work = has_work,
    .call = call_once,
    .warm_up = warm_up,
    .copy_operands = copy_operands,
    .finish = finish,
    .audit = audit,
    .read_diagnostics = read_emulation,
};
