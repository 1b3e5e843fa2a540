/* core.measure, which completes the rows that core.plan has made. */
#include <stdlib.h>

#include "bindings/objects/objects.h"
#include "core/call/flops.h"
#include "core/measure/watchdog.h"

/* An object, so that a Lua error cannot strand the raw samples. */
typedef struct {
    int count;
    bb_measurement *found;
} outcome;

static int outcome_close(lua_State *L)
{
    outcome *all = lua_touserdata(L, 1);
    for (int i = 0; all->found && i < all->count; i++)
        free(all->found[i].timing.raw);
    free(all->found);
    all->found = NULL;
    return 0;
}

static outcome *push_outcome(lua_State *L, int count)
{
    outcome *all = lua_newuserdatauv(L, sizeof *all, 0);
    *all = (outcome){count};
    if (luaL_newmetatable(L, "blasbench.outcome"))
        luaL_setfuncs(
            L, (const luaL_Reg[]){{"__gc", outcome_close}, {"__close", outcome_close}, {0}}, 0);
    lua_setmetatable(L, -2);
    lua_toclose(L, -1);
    if (!(all->found = calloc((size_t)count, sizeof *all->found)))
        luaL_error(L, "not enough memory");
    return all;
}

enum { RAW_US, RAW_AT_S, RAW_MHZ, RAW_W, RAW_FIELDS };

static double raw_value(const bb_sample *sample, int field)
{
    const double values[] = {1e6 * sample->seconds, sample->at, sample->clock_mhz, sample->power_w};
    return values[field];
}

static void set_list(lua_State *L, const char *name, const bb_sample *samples, int64_t count,
                     int field, int digits)
{
    luaL_Buffer list;
    luaL_buffinit(L, &list);
    for (int64_t i = 0; i < count; i++) {
        char number[32];
        bb_snprintf(number, sizeof number, "%s%.*g", i ? "," : "", digits,
                    raw_value(&samples[i], field));
        luaL_addstring(&list, number);
    }
    luaL_pushresult(&list);
    lua_setfield(L, -2, name);
}

static void set_lists(lua_State *L, const bb_timing *timing, bool sustained)
{
    static const char *const names[] = {"raw_us", "raw_at_s", "raw_mhz", "raw_w"};
    const bool known[] = {true, sustained, sustained && timing->card.clock_mhz > 0,
                          sustained && timing->card.power_w > 0};
    for (int field = 0; timing->raw && field < RAW_FIELDS; field++)
        if (known[field])
            set_list(L, names[field], timing->raw, timing->raw_count, field,
                     field >= RAW_MHZ ? 4 : 7);
    if (timing->trace_count > 0) {
        set_list(L, "trace_s", timing->trace, timing->trace_count, RAW_AT_S, 4);
        set_list(L, "trace_w", timing->trace, timing->trace_count, RAW_W, 4);
    }
}

static void set_card(lua_State *L, const bb_call *call, const bb_timing *timing)
{
    const bb_telemetry *card = &timing->card;
    bb_set_known(L, "clock_mhz", round(card->clock_mhz));
    bb_set_known(L, "other_processes", card->other_processes);
    char reasons[160] = "";
#define ADD_REASON(name, bit)                                                                      \
    if (card->throttle & (bit))                                                                    \
        bb_append(reasons, sizeof reasons, "%s" #name, *reasons ? "," : "");
    BB_THROTTLES(ADD_REASON)
    if (card->knows_throttle)
        bb_set_string(L, "throttle", *reasons ? reasons : timing->slowed ? "unreported" : "none");
    if (call->value[BB_KEY_mode] != BB_MODE_SUSTAINED)
        return;
    bb_set_known(L, "temperature_c", card->temperature_c);
    bb_set_known(L, "power_w", round(10 * card->power_w) / 10);
    if (card->power_w > 0 && timing->seconds > 0 && call->routine != &bb_custom_kernel_routine)
        bb_set_float(L, "gflop_per_j", bb_call_flops(call) / timing->seconds / 1e9 / card->power_w);
}

static void set_timing(lua_State *L, const bb_call *call, const bb_timing *timing)
{
    int64_t mode = call->value[BB_KEY_mode];
    bb_set_float(L, "time_us", timing->seconds * 1e6);
    bb_set_float(L, "noise", timing->noise);
    if (mode != BB_MODE_COUNTED)
        bb_set_float(L, "uncertainty", timing->uncertainty);
    if (bb_mode_settles(mode))
        bb_set_boolean(L, "settled", timing->settled);
    bb_set_count(L, "samples", (double)timing->samples);
    bb_set_count(L, "calls", (double)timing->calls);
    bb_set_string(L, "method", timing->method);
    if (call->value[BB_KEY_cache] == BB_CACHE_COLD) {
        bb_set_count(L, "copies", (double)timing->copies);
        bb_set_boolean(L, "flushed", timing->flushed);
    }
    if (mode == BB_MODE_COUNTED) {
        bb_set_float(L, "min_us", timing->fastest * 1e6);
        bb_set_float(L, "p20_us", timing->fifth * 1e6);
        bb_set_float(L, "median_us", timing->median * 1e6);
        bb_set_float(L, "max_us", timing->slowest * 1e6);
    }
    if (timing->seconds > 0 && call->routine != &bb_custom_kernel_routine) {
        bb_set_float(L, "gflops", bb_call_flops(call) / timing->seconds / 1e9);
        bb_set_float(L, "gbps", bb_call_bytes(call) / timing->seconds / 1e9);
    }
    set_card(L, call, timing);
    bb_set_known(L, "rechecks", (double)timing->rechecks);
    set_lists(L, timing, mode == BB_MODE_SUSTAINED);
}

static void set_status(lua_State *L, const bb_error *error)
{
    bool refused = error->status == BB_UNSUPPORTED || error->status == BB_NO_MEMORY;
    bb_set_string(L, "status",
                  !error->status              ? "ok"
                  : refused                   ? "unsupported"
                  : error->status == BB_WRONG ? "wrong"
                                              : "error");
    bb_set_string(L, "reason", error->message);
    if (error->status == BB_NO_MEMORY) {
        lua_pushfstring(L, "too large: it %s; use smaller sizes", error->message);
        lua_setfield(L, -2, "reason");
    }
}

/* Completes the row on top of the stack. */
static void set_outcome(lua_State *L, const bb_call *call, const bb_measurement *found)
{
    bb_set_string(L, "symbol", found->symbol);
    bb_set_string(L, "algorithm", found->algorithm.text);
    if (found->algorithm.in_full)
        bb_set_string(L, "algo_in_full", bb_algo_text(found->algorithm.in_full).text);
    if (found->mantissa_bits != 0)
        bb_set_boolean(L, "emulated", found->mantissa_bits > 0);
    bb_set_known(L, "mantissa_bits", found->mantissa_bits);
    bb_set_boolean(L, "checked", found->checked);
    if (found->checked)
        bb_set_float(L, "error_ratio", found->error_ratio);
    if (found->symbol)
        bb_set_known(L, "workspace_bytes", (double)found->workspace_bytes);
    bb_set_known(L, "rivals", found->rivals);
    set_status(L, &found->error);
    if (!found->error.status && call->value[BB_KEY_mode] != BB_MODE_UNTIMED)
        set_timing(L, call, &found->timing);
}

enum { ROW = 1, DEVICE, TIMEOUT, PLANNED };

static void push_field(lua_State *L, int index, const char *field)
{
    luaL_argcheck(L, lua_geti(L, PLANNED, index + 1) == LUA_TTABLE, 1, "not planned cases");
    lua_getfield(L, -1, field);
    lua_remove(L, -2);
}

static bb_case read_planned(lua_State *L, int index)
{
    int top = lua_gettop(L);
    push_field(L, index, "runner");
    bool own = !lua_isnil(L, -1);
    push_field(L, index, own ? "case" : "row");
    lua_replace(L, ROW);
    bb_case what = bb_check_case(L, "measure");
    if (own)
        what.impl = bb_check_runner(L, top + 1);
    luaL_argcheck(L, what.impl != &bb_own_impl, 1, "a case has no runner");
    push_field(L, index, "check");
    what.check = lua_toboolean(L, -1);
    push_field(L, index, "enough");
    what.sampling.enough = lua_tointeger(L, -1);
    lua_settop(L, top);
    return what;
}

/* Whether every case ran out of memory, which collecting garbage may free. */
static bool is_worth_a_retry(lua_State *L, const outcome *all)
{
    for (int i = 1; i < all->count; i++)
        if (all->found[i].error.status != BB_NO_MEMORY)
            return false;
    return bb_collect_if_out_of_memory(L, &all->found->error);
}

/* measure(planned, device, timeout) takes a list of rivals, and completes the rows of those that
 * ended. If the run cannot go on, it returns the row at which it stopped. */
static int core_measure(lua_State *L)
{
    luaL_checktype(L, 1, LUA_TTABLE);
    double timeout = luaL_optnumber(L, TIMEOUT, 0);
    lua_Unsigned length = lua_rawlen(L, 1);
    luaL_argcheck(L, length >= 1 && length <= BB_MAX_CANDIDATES, 1, "too few or too many cases");
    int count = (int)length;
    lua_settop(L, TIMEOUT);
    lua_pushvalue(L, 1);
    bb_case *cases = lua_newuserdatauv(L, length * sizeof *cases, 0);
    for (int i = 0; i < count; i++)
        cases[i] = read_planned(L, i);
    outcome *all = push_outcome(L, count);
    bb_script_state *host = bb_script_state_of(L);
    for (int tries = 0; tries == 0 || (tries == 1 && is_worth_a_retry(L, all)); tries++)
        bb_measure_within(bb_check_device(L, DEVICE, "measure", "device"), cases, count, timeout,
                          &host->cancel, all->found);
    bool lost = bb_check_device(L, DEVICE, "measure", "device")->lost.status;
    host->stuck |= lost;

    int stopped_at = -1;
    const bb_error *cancelled = NULL;
    for (int i = 0; i < count; i++) {
        const bb_error *error = &all->found[i].error;
        cancelled = error->status == BB_CANCELLED ? error : cancelled;
        if (!all->found[i].ended || error == cancelled)
            continue;
        push_field(L, i, "row");
        set_outcome(L, &cases[i].call, &all->found[i]);
        lua_pop(L, 1);
        if (error->status == BB_TIMED_OUT || (lost && error->status == BB_FAILED))
            stopped_at = i;
    }
    if (cancelled)
        bb_raise(L, NULL, cancelled);
    if (stopped_at >= 0)
        push_field(L, stopped_at, "row");
    return stopped_at >= 0;
}

void bb_open_measure(lua_State *L)
{
    static const luaL_Reg functions[] = {{"measure", core_measure}, {0}};
    luaL_setfuncs(L, functions, 0);
    bb_set_count(L, "most_rivals", BB_MAX_CANDIDATES);
}
