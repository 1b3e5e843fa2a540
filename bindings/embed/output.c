/* Where a script's output goes. Lua's own files are kept, and only their streams are changed. */
#include "bindings/embed/interpreter.h"

static int print(lua_State *L)
{
    const luaL_Stream *out = lua_touserdata(L, lua_upvalueindex(1));
    for (int i = 1, count = lua_gettop(L); i <= count; i++) {
        size_t length;
        const char *text = luaL_tolstring(L, i, &length);
        if (i > 1)
            fputc('\t', out->f);
        fwrite(text, 1, length, out->f);
        lua_pop(L, 1);
    }
    fputc('\n', out->f);
    fflush(out->f);
    return 0;
}

void bb_outlets_open(blasbench *bb, lua_State *L)
{
    for (int i = 1; i >= 0; i--) {
        bb_push_member(L, "io", i ? "stderr" : "stdout");
        bb->outlets[i] = (bb_outlet){bb, i + 1, lua_touserdata(L, -1)};
        lua_pushvalue(L, -1);
        lua_rawsetp(L, LUA_REGISTRYINDEX, &bb->outlets[i]);
    }
    lua_pushcclosure(L, print, 1);
    lua_setglobal(L, "print");
    lua_pop(L, 1);
}

void bb_outlets_close(blasbench *bb)
{
    for (int i = 0; i < 2; i++)
        if (bb->outlets[i].redirected)
            fclose(bb->outlets[i].redirected);
}

static ssize_t pass_on(void *cookie, const char *text, size_t length)
{
    const bb_outlet *outlet = cookie;
    if (outlet->bb->writer)
        outlet->bb->writer(outlet->number, text, length, outlet->bb->writer_user);
    return (ssize_t)length;
}

void blasbench_on_output(blasbench *bb, blasbench_writer *writer, void *user)
{
    for (bb_outlet *outlet = bb->outlets; outlet < bb->outlets + 2; outlet++) {
        if (outlet->redirected) {
            fflush(outlet->redirected);
        } else if (writer) {
            outlet->redirected =
                fopencookie(outlet, "w", (cookie_io_functions_t){.write = pass_on});
            if (outlet->redirected)
                setvbuf(outlet->redirected, NULL, _IONBF, 0);
        }
        FILE *standard = outlet->number == 1 ? stdout : stderr;
        outlet->file->f = writer && outlet->redirected ? outlet->redirected : standard;
    }
    bb->writer = writer;
    bb->writer_user = user;
    bb->host->redirected = writer != NULL;
}
