/* A Lua function as an implementation: of a routine, or of the routine "script". The core calls it
 * in the middle of a measurement, so every call is protected, and no Lua error crosses the core. */
#include "bindings/engine/lua_call.h"
#include "core/runtime/timed_code.h"

/* The items of the list in which an implementation keeps its Lua values. The script gives the
 * first four. CALL is the metatable of the `call` that each run gets. */
enum { RUN = 1, RESET, HANDLE, STATE, CALL, ERROR };

/* The first run may set things up that later ones do not, so it decides nothing. */
enum { SETUP_RUNS = 1 };

typedef struct {
    double flops, bytes;
    int64_t runs;
} work_sums;

typedef struct lua_impl {
    struct lua_impl *self; /* NULL when the object is closed; see bb_object_check. */
    bb_impl impl;
    lua_State *L; /* The thread that is measuring it. */
    int values;   /* The registry's reference to its list of Lua values. */
    bool has_raised;

    /* The rest starts afresh in each measurement. */
    bb_timed_code code;
    bb_lent_operands lent;
    int64_t runs, resets;
    work_sums direct, captured; /* `captured` is of the latest capture. */
    int capture;                /* The stream's number for that capture. */
} lua_impl;

/* The argument of a protected call. */
typedef struct {
    lua_impl *script;
    const bb_prepared *prepared;
    const bb_call *call;
} invocation;

/* Indices on the Lua stack of a protected call. */
enum { INVOCATION = 1, VALUES, FIRST_RESULT };

static lua_impl *script_of(const bb_impl *impl)
{
    return (lua_impl *)((char *)impl - offsetof(lua_impl, impl));
}

/* Each run gets an empty table that inherits from a lasting one. So a function that changes its
 * `call` cannot spoil the next run. */
static void push_call(lua_State *L, const invocation *what)
{
    lua_newtable(L);
    if (what->script->runs == 0) {
        lua_newtable(L);
        bb_push_call_keys(L, what->call);
        lua_setfield(L, -2, "__index");
        lua_rawseti(L, VALUES, CALL);
    }
    lua_rawgeti(L, VALUES, CALL);
    lua_getfield(L, -1, "__index");
    bb_set_call_operands(L, &what->script->lent, what->prepared, what->call);
    lua_pop(L, 1);
    lua_setmetatable(L, -2);
}

/* Calls `run`, or `reset` if there is no call. */
static int invoke(lua_State *L)
{
    const invocation *what = lua_touserdata(L, INVOCATION);
    bool has_operands = what->call && bb_routine_has_operands(what->call->routine);
    lua_rawgeti(L, LUA_REGISTRYINDEX, what->script->values);
    lua_rawgeti(L, VALUES, what->call ? RUN : RESET);
    lua_rawgeti(L, VALUES, HANDLE);
    if (has_operands)
        push_call(L, what);
    lua_rawgeti(L, VALUES, STATE);
    lua_call(L, has_operands ? 3 : 2, LUA_MULTRET);
    if (has_operands) {
        luaL_checkstack(L, LUA_MINSTACK, NULL);
        bb_store_host_results(L, FIRST_RESULT, what->call);
    }
    return 0;
}

/* Turns the Lua error on top of the stack into the core's. A failure of the device or the library
 * belongs to the row. A mistake in the script stops the group, and is raised again afterwards. */
static void take_error(lua_impl *script, bb_error *error)
{
    lua_State *L = script->L;
    if (!bb_deadline_check(script->code.deadline, error))
        return;
    if (script->code.stream->is_capturing) {
        bb_error_set(error, BB_FAILED, "the function failed during a graph capture");
        return;
    }
    if (lua_type(L, -1) == LUA_TSTRING) {
        *error = bb_error_in(L, lua_tostring(L, -1));
        if (error->status != BB_INVALID)
            return;
    }
    /* The list has room for this item, so setting it allocates nothing. */
    lua_rawgeti(L, LUA_REGISTRYINDEX, script->values);
    lua_pushvalue(L, -2);
    lua_rawseti(L, -2, ERROR);
    lua_pop(L, 1);
    script->has_raised = true;
    bb_error_set(error, BB_CANCELLED, "the function raised an error");
}

static bool call_protected(invocation what, bb_error *error)
{
    lua_impl *script = what.script;
    lua_State *L = script->L;
    double deadline = script->code.deadline->time;

    /* A finalizer could free device memory, which is not allowed during a capture. */
    bool pauses_collector = script->code.stream->is_capturing && lua_gc(L, LUA_GCISRUNNING) == 1;
    if (pauses_collector)
        lua_gc(L, LUA_GCSTOP);
    if (deadline > 0)
        bb_limit_lua_time(L, deadline);
    bb_timed_code_enter(&script->code);

    lua_pushcfunction(L, invoke);
    lua_pushlightuserdata(L, &what);
    bool returned = lua_pcall(L, 1, 0, 0) == LUA_OK;

    bool finished = bb_timed_code_leave(&script->code, error);
    if (deadline > 0)
        bb_limit_lua_time(L, 0);
    if (pauses_collector)
        lua_gc(L, LUA_GCRESTART);
    if (!returned) {
        take_error(script, error);
        lua_pop(L, 1);
    }
    return returned && finished;
}

static void count_run(lua_impl *script)
{
    const bb_stream *stream = script->code.stream;
    if (stream->is_describing)
        return;
    work_sums *sums = stream->is_capturing ? &script->captured : &script->direct;
    if (stream->is_capturing ? script->capture != stream->captures : script->runs == SETUP_RUNS)
        *sums = (work_sums){0};
    if (stream->is_capturing)
        script->capture = stream->captures;
    sums->flops += script->code.activity.flops;
    sums->bytes += script->code.activity.bytes;
    sums->runs++;
}

/* Sampling starts with plain runs, so it is known before any capture whether one can work. A graph
 * of a function that queues nothing would have no time at all, so that function is not captured. */
static bool run(bb_prepared *prepared, const bb_call *call, bb_error *error)
{
    lua_impl *script = script_of(prepared->impl);
    bool ok = call_protected((invocation){script, prepared, call}, error);
    const bb_code_activity *activity = &script->code.activity;
    if (script->runs >= SETUP_RUNS && (activity->needed_host || !activity->queued_work))
        prepared->is_blocking = true;
    count_run(script);
    script->runs++;

    /* The script may have caught the error of a step that could not be captured. */
    if (script->code.stream->is_capturing && (!ok || prepared->is_blocking)) {
        prepared->is_blocking = true;
        return bb_fail(error, BB_FAILED, "the function cannot be captured");
    }
    return ok;
}

/* A reset that allocates is probably replacing buffers, and a graph would keep the old ones. */
static bool reset(bb_prepared *prepared, bb_error *error)
{
    lua_impl *script = script_of(prepared->impl);
    bool ok = call_protected((invocation){script, prepared}, error);
    if (script->resets++ >= SETUP_RUNS && script->code.activity.allocated)
        prepared->is_blocking = true;
    return ok;
}

static bool prepare(bb_prepared *prepared, const bb_call *call, bb_error *error)
{
    (void)call, (void)error;
    lua_impl *script = script_of(prepared->impl);
    script->code = (bb_timed_code){prepared->handle->stream, prepared->deadline};
    script->runs = script->resets = 0;
    script->direct = script->captured = (work_sums){0};
    return true;
}

static void release(bb_prepared *prepared)
{
    lua_impl *script = script_of(prepared->impl);
    bb_timed_code_close(&script->code);
    bb_take_operands_back(&script->lent);
}

static const bb_class lua_impl_class;

/* counts(captured) returns the mean FLOPs and bytes of a run in the last measurement: of the runs
 * in its graph, or of those that were made directly. */
static int lua_impl_counts(lua_State *L)
{
    const lua_impl *script = bb_object_check(L, 1, &lua_impl_class, "counts", NULL);
    const work_sums *sums = lua_toboolean(L, 2) ? &script->captured : &script->direct;
    double runs = (double)bb_max(1, sums->runs);
    bb_push_number(L, bb_complex(sums->flops / runs, 0), false, true);
    bb_push_number(L, bb_complex(sums->bytes / runs, 0), false, true);
    return 2;
}

static int lua_impl_close(lua_State *L)
{
    lua_impl *script = luaL_checkudata(L, 1, lua_impl_class.name);
    if (script->self)
        luaL_unref(L, LUA_REGISTRYINDEX, script->values);
    script->self = NULL;
    return 0;
}

static int lua_impl_describe(lua_State *L)
{
    lua_pushliteral(L, "Lua implementation");
    return 1;
}

static const luaL_Reg methods[] = {{"counts", lua_impl_counts}, {0}};
static const bb_class lua_impl_class = {"blasbench.lua_impl", methods, lua_impl_close, NULL,
                                        lua_impl_describe};

/* lua_impl(run, reset, handle, state) returns an implementation for core.measure. `reset` may be
 * nil. Both functions get the handle first and the state last. */
static int core_lua_impl(lua_State *L)
{
    luaL_checktype(L, RUN, LUA_TFUNCTION);
    lua_settop(L, STATE);
    lua_impl *script = bb_object_new(L, &lua_impl_class, sizeof *script);
    script->impl = (bb_impl){.name = "lua",
                             .prepare = prepare,
                             .run = run,
                             .release = release,
                             .is_script = true,
                             .is_users_code = true};
    if (!lua_isnil(L, RESET))
        script->impl.reset = reset;

    lua_createtable(L, ERROR, 0);
    for (int item = RUN; item <= STATE; item++) {
        lua_pushvalue(L, item);
        lua_rawseti(L, -2, item);
    }
    script->values = luaL_ref(L, LUA_REGISTRYINDEX);
    script->self = script;
    return 1;
}

const bb_impl *bb_test_lua_impl(lua_State *L, int index)
{
    lua_impl *script = luaL_testudata(L, index, lua_impl_class.name);
    if (!script || !script->self)
        return NULL;
    script->L = L;
    script->has_raised = false;
    return &script->impl;
}

void bb_raise_script_error(lua_State *L, const bb_impl *impl)
{
    if (!impl->is_script || !script_of(impl)->has_raised)
        return;
    lua_rawgeti(L, LUA_REGISTRYINDEX, script_of(impl)->values);
    lua_rawgeti(L, -1, ERROR);
    lua_error(L);
}

void bb_open_lua_impl(lua_State *L)
{
    lua_pushcfunction(L, core_lua_impl);
    lua_setfield(L, -2, "lua_impl");
    bb_class_register(L, &lua_impl_class);
    lua_pop(L, 2);
}
