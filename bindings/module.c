/* The Lua module's entry point, luaopen_blasbench, and the Lua source that is built into it. */
#include "bindings/blasbench.h"
#include "bindings/engine/engine.h"
#include "bindings/os/os.h"
#include "core/base/incbin.h"

/* The Makefile lists the files, as BB_SOURCE(identifier, name, path). */
#define BB_SOURCE(identifier, name, path) BB_INCBIN(identifier, path)
#include "sources.inc"
#undef BB_SOURCE

static const struct {
    const char *name, *start, *end;
} sources[] = {
#define BB_SOURCE(identifier, name, path) {name, identifier, identifier##_end},
#include "sources.inc"
};

enum { SOURCE_COUNT = sizeof sources / sizeof *sources };

static size_t source_size(int id)
{
    return (size_t)((uintptr_t)sources[id].end - (uintptr_t)sources[id].start);
}

/* The loader in package.preload for a built-in module. Its upvalue is an index into `sources`. */
static int load_source(lua_State *L)
{
    int id = (int)lua_tointeger(L, lua_upvalueindex(1));
    const char *chunk = lua_pushfstring(L, "=%s", sources[id].name);
    if (luaL_loadbufferx(L, sources[id].start, source_size(id), chunk, "t") != LUA_OK)
        return lua_error(L);
    lua_call(L, 0, 1);
    return 1;
}

static int open_core(lua_State *L)
{
    bb_script_state_of(L); /* Creates the state, so that later calls never allocate. */
    lua_newtable(L);
    bb_open_device(L);
    bb_open_stream(L);
    bb_open_buffer(L);
    bb_open_buffer_convert(L);
    bb_open_handle(L);
    bb_open_compiler(L);
    bb_open_kernel(L);
    bb_open_function(L);
    bb_open_plan(L);
    bb_open_operands(L);
    bb_open_lua_impl(L);
    bb_open_measure(L);
    bb_open_algorithms(L);
    bb_open_catalog(L);
    bb_open_posix(L);
    bb_open_process(L);
    bb_open_watch(L);
    bb_open_text(L);
    bb_open_bytes(L);
    bb_open_json_decode(L);
    bb_open_json_encode(L);
    bb_open_record_line(L);
    bb_open_script(L);
    bb_set_string(L, "version", BLASBENCH_VERSION);
    lua_newtable(L);
    for (int id = 0; id < SOURCE_COUNT; id++) {
        lua_pushlstring(L, sources[id].start, source_size(id));
        lua_setfield(L, -2, sources[id].name);
    }
    lua_setfield(L, -2, "sources");
    return 1;
}

int luaopen_blasbench(lua_State *L)
{
    luaL_checkversion(L);
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
    for (int id = 0; id < SOURCE_COUNT; id++) {
        if (strncmp(sources[id].name, "blasbench.", 10) != 0)
            continue;
        lua_pushinteger(L, id);
        lua_pushcclosure(L, load_source, 1);
        lua_setfield(L, -2, sources[id].name);
    }
    lua_pushcfunction(L, open_core);
    lua_setfield(L, -2, "blasbench.core");
    lua_getfield(L, -1, "blasbench.init");
    lua_call(L, 0, 1);
    return 1;
}
