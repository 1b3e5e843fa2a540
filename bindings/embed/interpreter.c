/* Opening an interpreter, and running scripts in it. */
#include "bindings/embed/interpreter.h"

#include <lualib.h>
#include <stdlib.h>

static const char ENTRY_POINTS[] = "blasbench.cli.entry_points";

enum { EXIT_USAGE = 2, EXIT_FAILED = 3, GC_PAUSE = 120 };

typedef struct {
    blasbench *bb;
    const char *function, *first;
    const char *const *words;
    int status;
} request;

/* A script may have replaced `require`. */
void bb_push_member(lua_State *L, const char *module, const char *field)
{
    lua_getfield(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    lua_getfield(L, -1, module);
    lua_getfield(L, -1, field);
    lua_replace(L, -3);
    lua_pop(L, 1);
}

void bb_push_entry_point(lua_State *L, const char *name)
{
    bb_push_member(L, ENTRY_POINTS, name);
}

static int prepare(lua_State *L)
{
    blasbench *bb = lua_touserdata(L, 1);
    bb->script = bb_script_state_of(L);
    bb->script->owner = bb;
    /* Rows pile up in a long run, and by default as much garbage again would lie beside them. */
    lua_gc(L, LUA_GCINC, GC_PAUSE, 0, 0);
    luaL_openlibs(L);
    bb_output_streams_open(bb, L);
    lua_getglobal(L, "os");
    lua_pushcfunction(L, bb_stop);
    lua_setfield(L, -2, "exit");
    luaL_requiref(L, "blasbench", luaopen_blasbench, false);
    lua_getglobal(L, "require");
    lua_pushstring(L, ENTRY_POINTS);
    lua_call(L, 1, 0);
    return 0;
}

blasbench *bb_interpreter_open(void)
{
    blasbench *bb = calloc(1, sizeof *bb);
    if (bb && (bb->L = luaL_newstate())) {
        lua_pushcfunction(bb->L, prepare);
        lua_pushlightuserdata(bb->L, bb);
        if (lua_pcall(bb->L, 1, 0, 0) == LUA_OK)
            return bb;
    }
    blasbench_close(bb);
    return NULL;
}

/* To set a hook from another thread would race with the collector, so one is always there. */
blasbench *blasbench_open(void)
{
    blasbench *bb = bb_interpreter_open();
    if (bb) {
        bb->script->polls = true;
        bb_set_idle_hook(bb->L, bb->script);
    }
    return bb;
}

void blasbench_close(blasbench *bb)
{
    if (!bb)
        return;
    if (bb->L)
        lua_close(bb->L);
    bb_output_streams_close(bb);
    free(bb);
}

const char *blasbench_error(const blasbench *bb)
{
    return bb->error;
}

lua_State *blasbench_state(blasbench *bb)
{
    return bb->L;
}

void blasbench_cancel(blasbench *bb)
{
    if (atomic_load(&bb->script->in_script))
        atomic_store(&bb->script->cancel, BB_CANCEL_RUN);
}

int bb_interpreter_call(blasbench *bb, lua_CFunction work, void *argument)
{
    lua_State *L = bb->L;
    if (bb->busy || !lua_checkstack(L, LUA_MINSTACK)) {
        bb_snprintf(bb->error, sizeof bb->error, "the interpreter is in the middle of a run");
        return EXIT_USAGE;
    }
    int top = lua_gettop(L);
    bb->busy = true;
    if (bb->script->polls) /* a cancellation that came as the last run ended */
        atomic_store(&bb->script->cancel, 0);
    lua_pushcfunction(L, work);
    lua_pushlightuserdata(L, argument);
    int outcome = lua_pcall(L, 1, 1, 0);
    const char *message = lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : "";
    bb_snprintf(bb->error, sizeof bb->error, "%s", message);
    bool failed = outcome == LUA_ERRMEM ||
                  (outcome != LUA_OK && bb_error_kind_of(L, message) == BB_RUNTIME_ERROR);
    lua_settop(L, top);
    bb->busy = false;
    return outcome == LUA_OK ? 0 : failed ? EXIT_FAILED : EXIT_USAGE;
}

static int push_words(lua_State *L, const request *run)
{
    int count = run->first && lua_pushstring(L, run->first);
    for (const char *const *word = run->words; word && *word; word++, count++) {
        luaL_checkstack(L, LUA_MINSTACK, "too many arguments");
        lua_pushstring(L, *word);
    }
    return count;
}

static int run_and_finalize(lua_State *L)
{
    request *run = lua_touserdata(L, 1);
    bb_script_state *script = run->bb->script;
    bb_push_entry_point(L, "finalize");
    bb_push_entry_point(L, run->function);
    int count = push_words(L, run);
    bb_forget_errors(L);
    script->stopping = false;
    atomic_store(&script->in_script, 1);
    if (atomic_load(&script->cancel)) /* by a signal that came as the program started */
        lua_sethook(L, bb_unwind, LUA_MASKCOUNT, 1);
    bool raised = lua_pcall(L, count, 1, 0) != LUA_OK;
    atomic_store(&script->in_script, 0);
    bb_set_idle_hook(L, script);

    const char *ending = raised ? "raised" : "returned";
    if (script->stopping) {
        ending = "stopped";
        lua_pop(L, 1);
        lua_pushinteger(L, script->stop_status);
    }
    script->stopping = false;
    lua_pushstring(L, atomic_exchange(&script->cancel, 0) ? "interrupted" : ending);
    lua_insert(L, -2);
    lua_call(L, 2, 2);
    run->status = (int)lua_tointeger(L, -2);
    return 1;
}

int bb_interpreter_run(blasbench *bb, const char *function, const char *first,
                       const char *const *words)
{
    request run = {bb, function, first, words};
    int trouble = bb_interpreter_call(bb, run_and_finalize, &run);
    return trouble ? trouble : run.status;
}

int blasbench_run_string(blasbench *bb, const char *code)
{
    return blasbench_run_string_with(bb, code, NULL);
}

int blasbench_run_string_with(blasbench *bb, const char *code, const char *const *arguments)
{
    return bb_interpreter_run(bb, "run_string", code ? code : "", arguments);
}

int blasbench_run_file(blasbench *bb, const char *path, const char *const *arguments)
{
    return bb_interpreter_run(bb, "run_file", path ? path : "", arguments);
}

int blasbench_run_preset(blasbench *bb, const char *name, const char *const *arguments)
{
    return bb_interpreter_run(bb, "run_preset", name ? name : "", arguments);
}
