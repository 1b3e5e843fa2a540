/* core.measure, which completes the rows that core.plan has made. */
#include <stdlib.h>

#include "bindings/engine/engine.h"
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

enum { ROW = 1, DEVICE, TIMEOUT, PLANNED };

static void push_field(lua_State *L, int index, const char *field)
{
    luaL_argcheck(L, lua_geti(L, PLANNED, index + 1) == LUA_TTABLE, 1, "not planned cases");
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

static bb_case read_planned(lua_State *L, int index)
{
    int top = lua_gettop(L);
    push_field(L, index, "runner");
    bool custom = !lua_isnil(L, -1);
    push_field(L, index, "row");
    lua_replace(L, ROW);
    bb_case what = bb_check_case(L, custom, "measure");
    if (custom)
        what.impl = check_custom_impl(L, top + 1);
    push_field(L, index, "check");
    what.check = lua_toboolean(L, -1);
    push_field(L, index, "max_samples");
    what.sampling.max_samples = lua_tointeger(L, -1);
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
    bb_script_state *script = bb_script_state_of(L);
    for (int tries = 0; tries == 0 || (tries == 1 && is_worth_a_retry(L, all)); tries++)
        bb_measure_within(bb_check_harness(L, DEVICE, "measure", "device"), cases, count, timeout,
                          &script->cancel, all->found);
    bool lost = bb_check_device(L, DEVICE, "measure", "device")->lost.status;
    script->stuck |= lost;

    int stopped_at = -1;
    const bb_error *cancelled = NULL;
    for (int i = 0; i < count; i++) {
        const bb_error *error = &all->found[i].error;
        cancelled = error->status == BB_CANCELLED ? error : cancelled;
        if (!all->found[i].ended || error == cancelled)
            continue;
        push_field(L, i, "row");
        bb_set_results(L, &cases[i].call, &all->found[i], lost);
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
    bb_set_count(L, "max_candidates", BB_MAX_CANDIDATES);
}
