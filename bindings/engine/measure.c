/* core.measure, which completes the rows that core.plan has made. */
#include <stdlib.h>

#include "bindings/engine/engine.h"
#include "core/measure/watchdog.h"

/* The measurements of a group. This is a Lua object, so that a Lua error cannot leak their raw
 * samples. */
typedef struct {
    int count;
    bb_measurement *measurements;
} group_results;

static int group_results_close(lua_State *L)
{
    group_results *results = lua_touserdata(L, 1);
    for (int i = 0; results->measurements && i < results->count; i++)
        free(results->measurements[i].timing.raw);
    free(results->measurements);
    results->measurements = NULL;
    return 0;
}

static group_results *push_group_results(lua_State *L, int count)
{
    static const luaL_Reg metamethods[] = {
        {"__gc", group_results_close}, {"__close", group_results_close}, {0}};
    group_results *results = lua_newuserdatauv(L, sizeof *results, 0);
    *results = (group_results){.count = count};
    if (luaL_newmetatable(L, "blasbench.outcome"))
        luaL_setfuncs(L, metamethods, 0);
    lua_setmetatable(L, -2);
    lua_toclose(L, -1);
    results->measurements = calloc((size_t)count, sizeof *results->measurements);
    if (!results->measurements)
        luaL_error(L, "not enough memory");
    return results;
}

/* Indices on the Lua stack. bb_check_case reads index 1, so the list of requests is moved from
 * there to REQUESTS, and each row in turn takes its place. */
enum { ROW = 1, DEVICE, TIMEOUT, REQUESTS };

/* Pushes a field of the request at `index`, counted from 0. */
static void push_request_field(lua_State *L, int index, const char *field)
{
    luaL_argcheck(L, lua_geti(L, REQUESTS, index + 1) == LUA_TTABLE, 1, "not planned cases");
    lua_getfield(L, -1, field);
    lua_remove(L, -2);
}

static const bb_impl *check_custom_impl(lua_State *L, int index)
{
    const bb_impl *callback = bb_test_callback_impl(L, index);
    if (callback)
        return callback;
    return &bb_check_launch(L, index, "measure", "runner")->impl;
}

static bb_case read_request(lua_State *L, int index)
{
    int top = lua_gettop(L);
    push_request_field(L, index, "runner");
    bool custom = !lua_isnil(L, -1);
    push_request_field(L, index, "row");
    lua_replace(L, ROW);
    bb_case bench_case = bb_check_case(L, custom, "measure");
    if (custom)
        bench_case.impl = check_custom_impl(L, top + 1);
    push_request_field(L, index, "check");
    bench_case.check = lua_toboolean(L, -1);
    push_request_field(L, index, "max_samples");
    bench_case.sampling.max_samples = lua_tointeger(L, -1);
    lua_settop(L, top);
    return bench_case;
}

/* If every case ran out of memory, collects garbage and returns true. */
static bool collect_if_all_out_of_memory(lua_State *L, const group_results *results)
{
    for (int i = 1; i < results->count; i++)
        if (results->measurements[i].error.status != BB_NO_MEMORY)
            return false;
    return bb_collect_if_out_of_memory(L, &results->measurements->error);
}

/* measure(requests, device, timeout) measures a group of candidates, and completes the row of each
 * one that ended. If the run cannot go on, it returns the row at which it stopped. */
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
        cases[i] = read_request(L, i);
    group_results *results = push_group_results(L, count);
    bb_script_state *state = bb_script_state_of(L);
    for (int attempt = 0;; attempt++) {
        bb_harness *harness = bb_check_harness(L, DEVICE, "measure", "device");
        bb_measure_within(harness, cases, count, timeout, &state->cancel, results->measurements);
        if (attempt > 0 || !collect_if_all_out_of_memory(L, results))
            break;
    }
    bool device_lost = bb_check_device(L, DEVICE, "measure", "device")->lost.status != BB_OK;
    if (device_lost)
        state->device_lost = true;

    int stopped_at = -1;
    const bb_error *cancelled = NULL;
    for (int i = 0; i < count; i++) {
        const bb_error *error = &results->measurements[i].error;
        if (error->status == BB_CANCELLED) {
            cancelled = error;
            continue;
        }
        if (!results->measurements[i].ended)
            continue;
        push_request_field(L, i, "row");
        bb_set_results(L, &cases[i].call, &results->measurements[i], device_lost);
        lua_pop(L, 1);
        if (error->status == BB_TIMED_OUT || (device_lost && error->status == BB_FAILED))
            stopped_at = i;
    }
    if (cancelled)
        bb_raise(L, NULL, cancelled);
    if (stopped_at < 0)
        return 0;
    push_request_field(L, stopped_at, "row");
    return 1;
}

void bb_open_measure(lua_State *L)
{
    static const luaL_Reg functions[] = {{"measure", core_measure}, {0}};
    luaL_setfuncs(L, functions, 0);
    bb_set_count(L, "max_candidates", BB_MAX_CANDIDATES);
}
