#include "core/measure/timed_loop.h"

#include "core/call/flops.h"
#include "core/call/givens.h"
#include "core/call/lt_operands.h"
#include "core/fixture/arena.h"
#include "core/fixture/inputs.h"
#include "core/runtime/buffer.h"
#include "core/timing/cooldown.h"

enum {
    MAX_CALLS_BEFORE_REFILL = 1 << 16,
    INSPECTED_ENDURANCE = 1024, /* with less, waiting for an inspection would stall every sample */
    LIVELY = 32,                /* non-zero elements; fewer could all be zero by chance */
};

static bool feeds_back(const bb_call *call)
{
    bb_slot output = bb_call_output(call);
    return output == call->form.right ||
           (bb_call_reads_target(call) && output == call->form.target);
}

static bool adds_product(const bb_call *call)
{
    return call->form.kind == BB_FORM_PRODUCT && call->form.left && bb_call_flops(call) > 0;
}

/* Changes the scalars of every second call so that it undoes the first. No scalar becomes 0, which
 * would send the library down another path. */
static void choose_partner(bb_timed_loop *loop, const bb_call *call, bb_number *scalar)
{
    const bb_form *form = &call->form;
    bb_slot slot = form->kind == BB_FORM_SOLVE ? form->alpha : form->beta;
    bb_type type = call->operand[slot].type;
    bb_number factor = bb_round(type, scalar[slot]);
    if (!feeds_back(call) || bb_equals(factor, 0))
        return;
    if (bb_equals(factor, 1)) {
        if (adds_product(call))
            scalar[form->alpha] = bb_scale(scalar[form->alpha], -1);
        return;
    }
    /* With something added each time, it is enough that a cycle shrinks what was there. */
    if (adds_product(call) && (bb_is_integer(type) || bb_modulus(factor) <= 1))
        return;
    bb_number partner =
        bb_round(type, bb_scale(bb_reciprocal(factor), adds_product(call) ? 0.5 : 1));
    if (bb_equals(partner, 0) || !isfinite(bb_modulus(partner))) {
        loop->calls_before_refill = 1;
        return;
    }
    scalar[slot] = partner;
    if (!adds_product(call)) {
        double drift = fabs(bb_modulus(bb_multiply(factor, partner)) - 1);
        loop->calls_before_refill =
            2 * (int64_t)fmax(1, fmin(MAX_CALLS_BEFORE_REFILL / 2.0, 1 / drift));
    }
}

/* A rotation with a flag of 0 or 1 lengthens its vectors, and with these by little. */
static bb_pattern timed_param(int64_t flag)
{
    return flag == -1 ? bb_param_pattern(flag, 0.6, -0.8, 0.8, 0.6)
                      : bb_param_pattern(flag, 0x1p-6, -0x1p-6, 0x1p-6, 0x1p-6);
}

/* The calls after which a rotation, as it is rounded, has changed lengths by a factor of e^2. */
static int64_t rotation_endurance(const bb_call *call)
{
    bb_pattern param = timed_param(call->value[BB_KEY_flag]);
    bool by_param = call->operand[BB_SLOT_param].ld;
    bb_number cells[BB_PARAM_LENGTH] = {call->scalar[BB_SLOT_c], call->scalar[BB_SLOT_s]};
    for (int i = 0; i < BB_PARAM_LENGTH; i++)
        cells[i] = bb_round(call->operand[by_param ? BB_SLOT_param : BB_SLOT_s].type,
                            by_param ? param.plant_value[i] : cells[i]);
    bb_rotation rotation = bb_rotation_of(call, cells);
    double length = hypot(bb_modulus(rotation.h[0][0]), bb_modulus(rotation.h[0][1]));
    return (int64_t)fmax(1, fmin(MAX_CALLS_BEFORE_REFILL, 2 / fabs(log(length))));
}

/* No second call undoes an epilogue: a bias adds up, and GELU's slope reaches 1.13. */
static int64_t endurance_of(const bb_call *call, double amplitude)
{
    bb_epilogue epilogue = bb_epilogue_of(call);
    if (call->form.kind == BB_FORM_ROTATE)
        return rotation_endurance(call);
    if (!feeds_back(call))
        return bb_call_overwritten_input(call) ? 1 : INT64_MAX;
    if (epilogue.activation == BB_DGELU)
        return 16;
    double room = bb_largest((bb_type)call->value[BB_KEY_outtype]) / 32 / fmax(1, amplitude);
    return epilogue.bias == BB_BIAS_ADDED
               ? 2 * (int64_t)fmax(1, fmin(MAX_CALLS_BEFORE_REFILL, room) / 2)
               : MAX_CALLS_BEFORE_REFILL;
}

static bb_pattern timed_pattern(const bb_fixture *fixture, const bb_call *call, bb_slot slot,
                                double amplitude)
{
    const bb_matrix *matrix = &call->operand[slot];
    bb_pattern pattern = bb_fill_pattern((bb_pattern_kind)call->value[BB_KEY_fill], matrix->type,
                                         bb_fixture_seed(fixture, 0, slot));
    if (amplitude > 0)
        pattern.amplitude = amplitude;
    else if (call->form.traits & BB_MAGNITUDES) /* whose sum would overflow f16 */
        pattern.amplitude = fmin(1, bb_largest(matrix->type) / 2 / (double)matrix->columns);
    /* A scale that is 1 cannot make an output that is fed back grow. */
    if (bb_is_input_scale(slot)) {
        pattern.kind = bb_stored_count(matrix) > 1 ? BB_FACTORS : BB_CONSTANT;
        pattern.constant = bb_complex(1, 0);
    }
    if (bb_lt_operands_writes(call, slot))
        pattern.kind = BB_POISON;
    /* So near its diagonal of +-1 that ENDURANCE calls change a vector's size but little. */
    if (bb_is_triangular(matrix) && feeds_back(call))
        pattern.amplitude /= MAX_CALLS_BEFORE_REFILL * sqrt((double)bb_max(1, matrix->rows));
    return slot == BB_SLOT_param ? timed_param(call->value[BB_KEY_flag]) : pattern;
}

static bool fill(bb_fixture *fixture, const bb_call *call, double amplitude, bb_error *error)
{
    bb_pattern pattern[BB_SLOT_COUNT];
    for (int slot = 0; slot < BB_SLOT_COUNT; slot++)
        pattern[slot] = timed_pattern(fixture, call, (bb_slot)slot, amplitude);
    bb_set_number_patterns(call, call->scalar, pattern);
    bb_adapt_patterns(call, pattern);
    for (int slot = 0; slot < BB_SLOT_COUNT; slot++)
        if (!bb_fixture_fill(fixture, (bb_slot)slot, pattern[slot], error))
            return false;
    return true;
}

/* Counts the non-zero elements of the output, which must be finite. */
static bool inspect(bb_timed_loop *loop, uint64_t *nonzero, bb_error *error)
{
    bb_slot output = bb_call_output(&loop->fixture->call);
    bb_job_stats stats;
    /* Without an output, the inspection would not wait, and so not meet a fault. */
    if (!bb_stream_wait(loop->fixture->stream, BB_ALL_WORK, loop->fixture->deadline, error) ||
        !bb_fixture_inspect(loop->fixture, output, &stats, error))
        return false;
    *nonzero = stats.nonzero;
    return stats.nonfinite == 0 ||
           bb_fail(error, BB_FAILED,
                   "%s is not finite on the data to be timed, so a time would mislead; if it "
                   "overflowed, use a smaller alpha or beta",
                   bb_slot_names[output]);
}

static bool has_survived(const bb_timed_loop *loop, uint64_t nonzero, bb_error *error)
{
    return nonzero > 0 || !loop->had_nonzeros ||
           bb_fail(error, BB_FAILED,
                   "the output decayed to zero while it was timed, so the time would mislead; use "
                   "scalars nearer to 1");
}

/* Before a refill hides what the calls have made of the output. Where each adds a product, the
 * second of a cycle may leave zeros that are no decay. */
static bool look_back(bb_timed_loop *loop, bb_error *error)
{
    uint64_t nonzero;
    return inspect(loop, &nonzero, error) &&
           ((loop->cycle == 2 && adds_product(&loop->fixture->call)) ||
            has_survived(loop, nonzero, error));
}

static bool flush(bb_fixture *fixture, bool writes, bb_error *error)
{
    bb_l2_flush_job job = {fixture->scratch, writes};
    int64_t items = (int64_t)(bb_eviction_bytes(fixture->stream->device) / sizeof *job.data);
    return bb_fixture_job(fixture, BB_JOB_l2_flush, &job, items, NULL, error);
}

bool bb_timed_loop_start(bb_timed_loop *loop, bb_fixture *fixture, const bb_call *call,
                         double amplitude, bb_error *error)
{
    *loop = (bb_timed_loop){.fixture = fixture,
                            .cold = call->value[BB_KEY_cache] == BB_CACHE_COLD,
                            .cycle = 1,
                            .calls_before_refill = endurance_of(call, amplitude),
                            .copies = 1};
    bb_number partner[BB_NUMBERS];
    memcpy(partner, call->scalar, sizeof partner);
    choose_partner(loop, call, partner);
    for (int slot = BB_SLOT_alpha; slot <= BB_SLOT_beta; slot++)
        if (partner[slot].re != call->scalar[slot].re || partner[slot].im != call->scalar[slot].im)
            loop->cycle = 2;
    return fill(fixture, call, amplitude, error) &&
           bb_fixture_set_scalars(fixture, 0, call->scalar[BB_SLOT_alpha],
                                  call->scalar[BB_SLOT_beta], error) &&
           bb_fixture_set_scalars(fixture, 1, partner[BB_SLOT_alpha], partner[BB_SLOT_beta],
                                  error) &&
           bb_arena_transfer(fixture, BB_STAGE_INPUTS, error) &&
           (!loop->cold || flush(fixture, true, error));
}

bool bb_timed_loop_rewind(bb_timed_loop *loop, bb_error *error)
{
    bb_fixture *fixture = loop->fixture;
    loop->calls = 0;
    for (const bb_argument *argument = fixture->call.routine->arguments; argument->name;
         argument++) {
        bb_slot slot = (bb_slot)argument->id;
        if (argument->kind == BB_ARG_INOUT &&
            !(bb_fixture_fill(fixture, slot, fixture->pattern[slot], error) &&
              bb_arena_replicate(fixture, slot, loop->copies, error)))
            return false;
    }
    return true;
}

/* Books calls on each copy, and fills the outputs afresh if those would wear them out. */
static bool book(bb_timed_loop *loop, int64_t calls, bool *refilled, bb_error *error)
{
    *refilled = calls > loop->calls_before_refill - loop->calls;
    if (*refilled && loop->calls_before_refill >= INSPECTED_ENDURANCE && !look_back(loop, error))
        return false;
    if (*refilled && !bb_timed_loop_rewind(loop, error))
        return false;
    loop->calls += calls;
    return true;
}

/* Runs a cycle, and counts the non-zero elements that its first call leaves. */
static bool probe(bb_timed_loop *loop, uint64_t *nonzero, bb_error *error)
{
    bool refilled;
    if (!book(loop, loop->cycle, &refilled, error) || !bb_fixture_call(loop->fixture, 0, error))
        return false;
    double queued = bb_now();
    if (!inspect(loop, nonzero, error))
        return false;
    bb_cooldown_add_load(loop->fixture->stream->device, loop->cycle * (bb_now() - queued));
    return loop->cycle == 1 || bb_fixture_call(loop->fixture, 1, error);
}

bool bb_timed_loop_try(bb_timed_loop *loop, bb_error *error)
{
    const bb_call *call = &loop->fixture->call;
    uint64_t nonzero = 0;
    bool ok = probe(loop, &nonzero, error);
    /* ReLU with a negative beta gives zeros on every second call, which is no decay. */
    bool swings = bb_epilogue_of(call).activation != BB_LINEAR && call->scalar[BB_SLOT_beta].re < 0;
    loop->had_nonzeros = nonzero >= LIVELY && !swings;
    return ok;
}

bb_sequence bb_timed_loop_sequence(const bb_timed_loop *loop, int64_t calls, double max_in_a_round)
{
    int64_t copies = loop->fixture->copies;
    if (loop->cold && ((double)copies < bb_copies_to_evict(loop->fixture) ||
                       (double)copies > fmax((double)calls, max_in_a_round)))
        return (bb_sequence){.copies = bb_min(copies, calls), .rounds = 1, .flushes = true};
    if (!loop->cold)
        copies = bb_min(copies, calls);
    int64_t cycles =
        bb_min(bb_divide_up(calls, copies * loop->cycle), loop->calls_before_refill / loop->cycle);
    return (bb_sequence){.copies = copies, .rounds = loop->cycle * bb_max(1, cycles)};
}

bool bb_timed_loop_ready(bb_timed_loop *loop, const bb_sequence *sequence, int64_t sequences,
                         bb_error *error)
{
    bool grows = sequence->copies > loop->copies, refilled;
    if (!book(loop, sequence->rounds * sequences, &refilled, error))
        return false;
    for (bb_slot slot = 0; grows && slot < BB_SLOT_bits; slot++)
        if (!bb_arena_replicate(loop->fixture, slot, sequence->copies, error))
            return false;
    loop->copies = bb_max(loop->copies, sequence->copies);
    return !(sequence->flushes || (loop->cold && (grows || refilled))) ||
           flush(loop->fixture, false, error);
}

bool bb_timed_loop_issue(bb_timed_loop *loop, const bb_sequence *sequence, int set, bb_error *error)
{
    bb_fixture *fixture = loop->fixture;
    bool ok = true;
    for (int64_t round = 0; ok && round < sequence->rounds; round++, set ^= loop->cycle - 1) {
        for (int64_t copy = 0; ok && copy < sequence->copies; copy++) {
            bb_arena_select_copy(fixture, copy);
            ok = fixture->staging ? bb_arena_transfer(fixture, BB_SEND_INPUTS, error) &&
                                        bb_fixture_call(fixture, set, error) &&
                                        bb_arena_transfer(fixture, BB_FETCH_OUTPUTS, error)
                                  : bb_fixture_call(fixture, set, error);
        }
    }
    bb_arena_select_copy(fixture, 0);
    return ok;
}

bool bb_timed_loop_finish(bb_timed_loop *loop, bb_error *error)
{
    uint64_t nonzero;
    bool worn = loop->calls > loop->calls_before_refill - loop->cycle;
    return (!worn || look_back(loop, error)) && probe(loop, &nonzero, error) &&
           has_survived(loop, nonzero, error);
}
