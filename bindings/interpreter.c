/* The embedding interface of blasbench.h. */
#include "bindings/interpreter.h"

#include <lualib.h>
#include <stdlib.h>

#include "bindings/objects.h"

enum { EXIT_FAILED = 3, GC_PAUSE = 120 };

static const char CLI_KEY[] = "blasbench.cli";

typedef struct {
    blasbench *bb;
    const char *function;
    int count;
    const char *const *words;
} request;

static int prepare(lua_State *L)
{
    blasbench *bb = lua_touserdata(L, 1);
    bb->host = bb_host_of(L);
    bb->host->ours = true;
    /* Rows pile up in a long run, and by default as much garbage again would lie beside them. */
    lua_gc(L, LUA_GCINC, GC_PAUSE, 0, 0);
    luaL_openlibs(L);
    lua_getglobal(L, "os");
    lua_pushcfunction(L, bb_stop);
    lua_setfield(L, -2, "exit");
    luaL_requiref(L, "blasbench", luaopen_blasbench, false);
    lua_getglobal(L, "require");
    lua_pushstring(L, CLI_KEY);
    lua_call(L, 1, 1);
    lua_setfield(L, LUA_REGISTRYINDEX, CLI_KEY);
    return 0;
}

blasbench *blasbench_open(void)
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

void blasbench_close(blasbench *bb)
{
    if (bb && bb->L)
        lua_close(bb->L);
    free(bb);
}

const char *blasbench_error(const blasbench *bb)
{
    return bb->error;
}

void bb_interpreter_cancel(blasbench *bb)
{
    atomic_store(&bb->host->cancel, 1);
    if (atomic_load(&bb->in_script))
        lua_sethook(bb->L, bb_unwind, LUA_MASKCOUNT, 1);
}

static void push_cli_function(lua_State *L, const char *name)
{
    lua_getfield(L, LUA_REGISTRYINDEX, CLI_KEY);
    lua_getfield(L, -1, name);
    lua_remove(L, -2);
}

static int run_and_settle(lua_State *L)
{
    const request *run = lua_touserdata(L, 1);
    bb_host *host = run->bb->host;
    luaL_checkstack(L, run->count + 8, "too many arguments");
    push_cli_function(L, "settle");
    push_cli_function(L, run->function);
    for (int i = 0; i < run->count; i++)
        lua_pushstring(L, run->words[i]);
    atomic_store(&run->bb->in_script, 1);
    bool raised = lua_pcall(L, run->count, 1, 0) != LUA_OK;
    atomic_store(&run->bb->in_script, 0);
    lua_sethook(L, NULL, 0, 0);

    const char *ending = raised ? "raised" : "returned";
    if (host->stopping) {
        ending = "stopped";
        lua_pop(L, 1);
        lua_pushinteger(L, host->stop_status);
    }
    host->stopping = false;
    lua_pushstring(L, atomic_exchange(&host->cancel, 0) ? "interrupted" : ending);
    lua_insert(L, -2);
    lua_call(L, 2, 2);
    return 2;
}

int bb_interpreter_run(blasbench *bb, const char *function, int count, const char *const *words)
{
    lua_State *L = bb->L;
    request run = {bb, function, count, words};
    int top = lua_gettop(L);
    lua_pushcfunction(L, run_and_settle);
    lua_pushlightuserdata(L, &run);
    int status = lua_pcall(L, 1, 2, 0) == LUA_OK ? (int)lua_tointeger(L, -2) : EXIT_FAILED;
    bb_print(bb->error, sizeof bb->error, "%s",
             lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : "");
    lua_settop(L, top);
    return status;
}

int blasbench_run_string(blasbench *bb, const char *code)
{
    return bb_interpreter_run(bb, "run_string", 1, &code);
}
