/* Redirects the output of scripts to the application. io.stdout and io.stderr stay the same Lua
 * objects, and only the FILE inside each is replaced. */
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

void bb_output_streams_open(blasbench *bb, lua_State *L)
{
    /* stdout comes last, so that it is on top of the stack and becomes the upvalue of `print`. */
    for (int i = 1; i >= 0; i--) {
        bb_push_module_field(L, "io", i ? "stderr" : "stdout");
        bb->outputs[i] = (bb_output_stream){bb, i + 1, lua_touserdata(L, -1)};
        /* The registry keeps the object alive, even if a script replaces it in `io`. */
        lua_pushvalue(L, -1);
        lua_rawsetp(L, LUA_REGISTRYINDEX, &bb->outputs[i]);
    }
    lua_pushcclosure(L, print, 1);
    lua_setglobal(L, "print");
    lua_pop(L, 1);
}

void bb_output_streams_close(blasbench *bb)
{
    for (int i = 0; i < 2; i++)
        if (bb->outputs[i].redirected)
            fclose(bb->outputs[i].redirected);
}

static ssize_t call_writer(void *cookie, const char *text, size_t length)
{
    const bb_output_stream *output = cookie;
    if (output->bb->writer)
        output->bb->writer(output->number, text, length, output->bb->writer_user);
    return (ssize_t)length;
}

void blasbench_on_output(blasbench *bb, blasbench_writer *writer, void *user)
{
    for (bb_output_stream *output = bb->outputs; output < bb->outputs + 2; output++) {
        if (output->redirected) {
            fflush(output->redirected);
        } else if (writer) {
            output->redirected =
                fopencookie(output, "w", (cookie_io_functions_t){.write = call_writer});
            if (output->redirected)
                setvbuf(output->redirected, NULL, _IONBF, 0);
        }
        FILE *default_stream = output->number == 1 ? stdout : stderr;
        output->file->f = writer && output->redirected ? output->redirected : default_stream;
    }
    bb->writer = writer;
    bb->writer_user = user;
    bb->state->redirected = writer != NULL;
}
