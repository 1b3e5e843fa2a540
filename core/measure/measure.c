#include "core/measure/measure.h"

#include <stdlib.h>

#include "core/call/flops.h"
#include "core/check/check.h"
#include "core/check/determinism.h"

/* Hundreds of times what any device does, so a sample that passes them has missed the work. */
static const double MAX_FLOPS = 1e19, MAX_BYTES_A_SECOND = 1e16;

typedef struct {
    const bb_case *cases;
    bb_measurement *found;
    int count;
    bb_fixture fixture;
    bb_candidate candidates[BB_MAX_CANDIDATES];
    bool halted; /* by a failure after which no case can go on */
} contest;

static void fail(contest *c, int index, const bb_error *error)
{
    bb_measurement *found = &c->found[index];
    found->error = *error;
    if (error->status == BB_WRONG) {
        found->checked = true;
        if (found->error_ratio <= 1)
            found->error_ratio = BB_RATIO_LIMIT;
    }
    found->ended = true; /* last, since a watchdog may then read it from another thread */
    c->halted |= error->status >= BB_TIMED_OUT;
    c->halted |= c->fixture.stream && c->fixture.stream->device->lost.status;
}

static bool is_checked(const bb_case *what)
{
    return what->check && !what->impl->is_reference &&
           what->call.routine != &bb_custom_kernel_routine;
}

static bool admit(contest *c, int index, bb_error *error)
{
    const bb_case *what = &c->cases[index];
    bb_measurement *found = &c->found[index];
    bb_prepared *prepared = &c->candidates[index].prepared;
    if (!bb_fixture_prepare(&c->fixture, what->impl, &what->call, &c->candidates[index], error))
        return false;
    found->symbol = prepared->symbol;
    found->algorithm = prepared->algorithm;
    found->workspace_bytes = prepared->handle->workspace_bytes;
    return true;
}

/* A library that never came to emulation leaves the count poisoned. */
static bool read_emulation(bb_fixture *fixture, bb_measurement *found, bb_error *error)
{
    bb_number bits;
    if (!fixture->call.data[BB_SLOT_bits])
        return true;
    if (!bb_fixture_read(fixture, BB_SLOT_bits, 1, &bits, error))
        return false;
    found->mantissa_bits =
        bits.re > 0 && bits.re != (double)bb_poison(BB_I32).re ? (int)bits.re : -1;
    return true;
}

/* Work in another stream would race with the check, and would not be in the time. A first call
 * may make what it needs, which it could not while it is recorded. */
static bool keeps_to_stream(bb_fixture *fixture, const bb_case *what, bb_error *error)
{
    const bb_backend *backend = fixture->stream->device->backend;
    bool works = bb_call_bytes(&what->call) > 0 || what->call.routine == &bb_custom_kernel_routine;
    if (!what->impl->is_foreign || fixture->candidate->prepared.blocks || !backend->capture_begin ||
        !works)
        return true;
    bb_timed_loop loop;
    if (!bb_timed_loop_start(&loop, fixture, &what->call, what->amplitude, error) ||
        !bb_stream_wait(fixture->stream, BB_ALL_WORK, fixture->deadline, error) ||
        !bb_fixture_call(fixture, 0, error) || !backend->capture_begin(fixture->stream, error))
        return false;
    void *graph = NULL;
    bool issued = bb_fixture_call(fixture, 0, error), empty = true;
    if (backend->capture_end(fixture->stream, &graph, &empty, error))
        backend->graph_destroy(fixture->stream, graph);
    return (issued && !empty) ||
           bb_fail(error, BB_FAILED,
                   "the function must queue its work in blasbench_call_stream, and not wait; "
                   "otherwise add it with BLASBENCH_BLOCKS");
}

static bool check(contest *c, int index, bb_error *error)
{
    const bb_case *what = &c->cases[index];
    bb_measurement *found = &c->found[index];
    if (!keeps_to_stream(&c->fixture, what, error) ||
        (is_checked(what) && !bb_check(&c->fixture, &what->call, &found->error_ratio, error)))
        return false;
    found->checked = is_checked(what);
    if (what->call.value[BB_KEY_mode] != BB_MODE_UNTIMED)
        return true;
    bb_timed_loop loop;
    bool ran = found->checked ||
               (bb_timed_loop_start(&loop, &c->fixture, &what->call, what->amplitude, error) &&
                bb_timed_loop_try(&loop, error));
    found->ended = ran && read_emulation(&c->fixture, found, error);
    return found->ended;
}

static bool is_possible(const bb_call *call, const bb_timing *timing, bb_error *error)
{
    double minimum =
        fmax(bb_call_flops(call) / MAX_FLOPS, bb_call_bytes(call) / MAX_BYTES_A_SECOND);
    return timing->fastest >= minimum ||
           bb_fail(error, BB_FAILED,
                   "a sample took %.3g us a call, in which no device could do the work",
                   1e6 * timing->fastest);
}

/* A user's code may keep state from call to call, and so stop doing the work while it is timed.
 * A card may go wrong only when it is hot. */
static bool is_still_right(bb_fixture *fixture, const bb_case *what, bb_error *error)
{
    double ratio;
    bool doubted = what->impl->is_foreign || what->impl->writes_pool || what->sampling.recheck;
    if (!doubted || !is_checked(what) || bb_check(fixture, &what->call, &ratio, error))
        return true;
    if (error->status == BB_WRONG)
        bb_append(error->message, sizeof error->message, "; it was right before it was timed");
    return false;
}

/* Times the cases that `chosen` lists. */
static bool race(contest *c, const int *chosen, int count, bb_error *error)
{
    bb_fixture *fixture = &c->fixture;
    const bb_case *what = &c->cases[chosen[0]];
    bb_candidate *candidates[BB_MAX_CANDIDATES];
    bb_timing timings[BB_MAX_CANDIDATES] = {0};
    bb_timed_loop loop;
    bb_fixture_select(fixture, &c->candidates[chosen[0]]);
    bool ok = bb_timed_loop_start(&loop, fixture, &what->call, what->amplitude, error);
    for (int i = 0; ok && i < count; i++) {
        bb_fixture_select(fixture, candidates[i] = &c->candidates[chosen[i]]);
        ok = bb_timed_loop_try(&loop, error);
    }
    ok = ok && bb_time(&loop, candidates, count, &what->sampling, timings, error);
    for (int i = 0; ok && i < count; i++) {
        bb_fixture_select(fixture, candidates[i]);
        ok = bb_fixture_fill(fixture, BB_SLOT_bits, fixture->pattern[BB_SLOT_bits], error) &&
             bb_timed_loop_finish(&loop, error) &&
             read_emulation(fixture, &c->found[chosen[i]], error) &&
             is_possible(&what->call, &timings[i], error);
    }
    for (int i = 0; ok && i < count; i++) {
        bb_fixture_select(fixture, candidates[i]);
        ok = is_still_right(fixture, &c->cases[chosen[i]], error);
    }
    for (int i = 0; i < count; i++) {
        bb_measurement *found = &c->found[chosen[i]];
        if (!ok) {
            free(timings[i].raw);
            continue;
        }
        found->rivals = count - 1;
        found->timing = timings[i];
        found->ended = true;
    }
    return ok;
}

/* Where several have shared the operands, which of them did the harm shows only when each runs
 * alone. */
static void time_those_left(contest *c)
{
    int chosen[BB_MAX_CANDIDATES], count = 0;
    for (int i = 0; i < c->count; i++)
        if (!c->found[i].ended)
            chosen[count++] = i;
    bb_error error;
    if (c->halted || count == 0 || race(c, chosen, count, &error))
        return;
    if (count == 1 || error.status >= BB_TIMED_OUT || c->fixture.stream->device->lost.status) {
        fail(c, c->fixture.candidate->number, &error);
        return;
    }
    for (int i = 0; i < count && !c->halted; i++)
        if (!race(c, &chosen[i], 1, &error))
            fail(c, chosen[i], &error);
}

void bb_measure(bb_device *device, const bb_case *cases, int count, const bb_deadline *deadline,
                bb_measurement *found)
{
    contest c = {cases, found, count};
    bb_error error, refusal = {0};
    double scratch = 0;
    int left = count;
    for (int i = 0; i < count; i++) {
        found[i] = (bb_measurement){0};
        c.candidates[i].number = i;
        if (is_checked(&cases[i]))
            scratch = fmax(scratch, bb_check_scratch(&cases[i].call));
        if (cases[i].sampling.recheck)
            scratch = fmax(scratch, bb_determinism_scratch(&cases[i].call));
        if (!bb_impl_check_device(cases[i].impl, device, &error)) {
            fail(&c, i, &error);
            left--;
        }
    }
    bool entered = left > 0 && bb_device_enter(device, &refusal);
    bool opened =
        entered && bb_fixture_open(&c.fixture, device, &cases->call, scratch, deadline, &refusal);
    for (int i = 0; i < count && !c.halted; i++)
        if (!found[i].ended && !(opened && admit(&c, i, &error) && check(&c, i, &error)))
            fail(&c, i, opened ? &error : &refusal);
    time_those_left(&c);
    bb_fixture_close(&c.fixture, c.candidates, count);
    if (entered)
        bb_device_leave(device);
}
