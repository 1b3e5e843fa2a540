#include "core/measure/measure.h"

#include <stdlib.h>

#include "core/call/flops.h"
#include "core/check/check.h"
#include "core/check/determinism.h"

/* Hundreds of times what any device does, so a sample that passes them has missed the work. */
static const double MOST_FLOPS = 1e19, MOST_BYTES_A_SECOND = 1e16;

typedef struct {
    const bb_case *cases;
    bb_measurement *found;
    int count;
    bb_rig rig;
    bb_entrant entrants[BB_MOST_RIVALS];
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
    c->halted |= c->rig.stream && c->rig.stream->device->lost.status;
}

static bool is_checked(const bb_case *what)
{
    return what->check && !what->impl->is_reference && what->call.routine != &bb_free_routine;
}

static bool admit(contest *c, int index, bb_error *error)
{
    const bb_case *what = &c->cases[index];
    bb_measurement *found = &c->found[index];
    bb_prepared *prepared = &c->entrants[index].prepared;
    if (!bb_rig_admit(&c->rig, what->impl, &what->call, &c->entrants[index], error))
        return false;
    found->symbol = prepared->symbol;
    found->algorithm = prepared->algorithm;
    found->workspace_bytes = prepared->handle->workspace_bytes;
    return true;
}

/* A library that never came to emulation leaves the count poisoned. */
static bool read_emulation(bb_rig *rig, bb_measurement *found, bb_error *error)
{
    bb_number bits;
    if (!rig->call.data[BB_SLOT_bits])
        return true;
    if (!bb_rig_read(rig, BB_SLOT_bits, 1, &bits, error))
        return false;
    found->mantissa_bits =
        bits.re > 0 && bits.re != (double)bb_poison(BB_I32).re ? (int)bits.re : -1;
    return true;
}

/* Work in another stream would race with the check, and would not be in the time. A first call
 * may make what it needs, which it could not while it is recorded. */
static bool keeps_to_stream(bb_rig *rig, const bb_case *what, bb_error *error)
{
    const bb_backend *backend = rig->stream->device->backend;
    bool works = bb_call_bytes(&what->call) > 0 || what->call.routine == &bb_free_routine;
    if (!what->impl->is_foreign || rig->entrant->prepared.blocks || !backend->record_begin ||
        !works)
        return true;
    bb_workload load;
    if (!bb_workload_start(&load, rig, &what->call, what->amplitude, error) ||
        !bb_stream_wait(rig->stream, BB_MARK_END, rig->watch, error) ||
        !bb_rig_call(rig, 0, error) || !backend->record_begin(rig->stream, error))
        return false;
    void *recording = NULL;
    bool issued = bb_rig_call(rig, 0, error), empty = true;
    if (backend->record_end(rig->stream, &recording, &empty, error))
        backend->forget(rig->stream, recording);
    return (issued && !empty) ||
           bb_fail(error, BB_FAILED,
                   "the function must queue its work in blasbench_call_stream, and not wait; "
                   "otherwise add it with BLASBENCH_BLOCKS");
}

static bool check(contest *c, int index, bb_error *error)
{
    const bb_case *what = &c->cases[index];
    bb_measurement *found = &c->found[index];
    if (!keeps_to_stream(&c->rig, what, error) ||
        (is_checked(what) && !bb_check(&c->rig, &what->call, &found->error_ratio, error)))
        return false;
    found->checked = is_checked(what);
    if (what->call.value[BB_KEY_mode] != BB_MODE_UNTIMED)
        return true;
    bb_workload load;
    bool ran =
        found->checked || (bb_workload_start(&load, &c->rig, &what->call, what->amplitude, error) &&
                           bb_workload_try(&load, error));
    found->ended = ran && read_emulation(&c->rig, found, error);
    return found->ended;
}

static bool is_possible(const bb_call *call, const bb_timing *timing, bb_error *error)
{
    double least =
        fmax(bb_call_flops(call) / MOST_FLOPS, bb_call_bytes(call) / MOST_BYTES_A_SECOND);
    return timing->fastest >= least ||
           bb_fail(error, BB_FAILED,
                   "a sample took %.3g us a call, in which no device could do the work",
                   1e6 * timing->fastest);
}

/* A user's code may keep state from call to call, and so stop doing the work while it is timed.
 * A card may go wrong only when it is hot. */
static bool is_still_right(bb_rig *rig, const bb_case *what, bb_error *error)
{
    double ratio;
    bool doubted = what->impl->is_foreign || what->impl->writes_pool || what->effort.recheck;
    if (!doubted || !is_checked(what) || bb_check(rig, &what->call, &ratio, error))
        return true;
    if (error->status == BB_WRONG)
        bb_append(error->message, sizeof error->message, "; it was right before it was timed");
    return false;
}

/* Times the cases that `chosen` lists. */
static bool race(contest *c, const int *chosen, int count, bb_error *error)
{
    bb_rig *rig = &c->rig;
    const bb_case *what = &c->cases[chosen[0]];
    bb_entrant *entrants[BB_MOST_RIVALS];
    bb_timing timings[BB_MOST_RIVALS] = {0};
    bb_workload load;
    bb_rig_use(rig, &c->entrants[chosen[0]]);
    bool ok = bb_workload_start(&load, rig, &what->call, what->amplitude, error);
    for (int i = 0; ok && i < count; i++) {
        bb_rig_use(rig, entrants[i] = &c->entrants[chosen[i]]);
        ok = bb_workload_try(&load, error);
    }
    ok = ok && bb_time(&load, entrants, count, &what->effort, timings, error);
    for (int i = 0; ok && i < count; i++) {
        bb_rig_use(rig, entrants[i]);
        ok = bb_rig_fill(rig, BB_SLOT_bits, rig->pattern[BB_SLOT_bits], error) &&
             bb_workload_finish(&load, error) && read_emulation(rig, &c->found[chosen[i]], error) &&
             is_possible(&what->call, &timings[i], error);
    }
    for (int i = 0; ok && i < count; i++) {
        bb_rig_use(rig, entrants[i]);
        ok = is_still_right(rig, &c->cases[chosen[i]], error);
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
    int chosen[BB_MOST_RIVALS], count = 0;
    for (int i = 0; i < c->count; i++)
        if (!c->found[i].ended)
            chosen[count++] = i;
    bb_error error;
    if (c->halted || count == 0 || race(c, chosen, count, &error))
        return;
    if (count == 1 || error.status >= BB_TIMED_OUT || c->rig.stream->device->lost.status) {
        fail(c, c->rig.entrant->number, &error);
        return;
    }
    for (int i = 0; i < count && !c->halted; i++)
        if (!race(c, &chosen[i], 1, &error))
            fail(c, chosen[i], &error);
}

void bb_measure(bb_device *device, const bb_case *cases, int count, const bb_watch *watch,
                bb_measurement *found)
{
    contest c = {cases, found, count};
    bb_error error, refusal = {0};
    double scratch = 0;
    int left = count;
    for (int i = 0; i < count; i++) {
        found[i] = (bb_measurement){0};
        c.entrants[i].number = i;
        if (is_checked(&cases[i]))
            scratch = fmax(scratch, bb_check_scratch(&cases[i].call));
        if (cases[i].effort.recheck)
            scratch = fmax(scratch, bb_recheck_scratch(&cases[i].call));
        if (!bb_impl_check_device(cases[i].impl, device, &error)) {
            fail(&c, i, &error);
            left--;
        }
    }
    bool entered = left > 0 && bb_device_enter(device, &refusal);
    bool opened = entered && bb_rig_open(&c.rig, device, &cases->call, scratch, watch, &refusal);
    for (int i = 0; i < count && !c.halted; i++)
        if (!found[i].ended && !(opened && admit(&c, i, &error) && check(&c, i, &error)))
            fail(&c, i, opened ? &error : &refusal);
    time_those_left(&c);
    bb_rig_close(&c.rig, c.entrants, count);
    if (entered)
        bb_device_leave(device);
}
