/* core.compile, and the machine code that it makes. */
#include "bindings/objects/objects.h"

enum { MAX_STRINGS = 4096 };

static int image_close(lua_State *L);

static int image_describe(lua_State *L)
{
    lua_pushliteral(L, "machine code");
    return 1;
}

static const luaL_Reg methods[] = {{0}};
static const bb_class image_class = {"blasbench.image", methods, image_close, NULL, image_describe};

static int image_close(lua_State *L)
{
    bb_compiled_free(luaL_checkudata(L, 1, image_class.name));
    return 0;
}

const bb_compiled *bb_check_image(lua_State *L, int index, const char *what)
{
    return bb_object_check(L, index, &image_class, what, "the code");
}

static bb_compiler check_compiler(lua_State *L)
{
    bb_compiler compiler;
    bb_error error;
    if (!bb_compiler_load((int)bb_check_integer(L, 1, "compile", "the generation", 0, INT32_MAX),
                          &compiler, &error))
        bb_raise(L, NULL, &error);
    return compiler;
}

/* compiler(newest) returns NVRTC's file and version. */
static int core_compiler(lua_State *L)
{
    bb_compiler compiler = check_compiler(L);
    lua_pushstring(L, compiler.path);
    lua_pushinteger(L, compiler.version);
    return 2;
}

/* Each of these leaves on the stack what keeps its result alive. */
static const char *check_text(lua_State *L, const char *field)
{
    luaL_argcheck(L, lua_getfield(L, 2, field) == LUA_TSTRING, 2, field);
    return lua_tostring(L, -1);
}

static const char *const *check_texts(lua_State *L, const char *field, int *count)
{
    luaL_argcheck(L, lua_getfield(L, 2, field) == LUA_TTABLE && lua_rawlen(L, -1) <= MAX_STRINGS, 2,
                  field);
    int list = lua_gettop(L);
    *count = (int)lua_rawlen(L, list);
    luaL_checkstack(L, *count + LUA_MINSTACK, field);
    const char **texts = (const char **)lua_newuserdatauv(L, (size_t)*count * sizeof *texts, 0);
    for (int i = 0; i < *count; i++) {
        luaL_argcheck(L, lua_rawgeti(L, list, i + 1) == LUA_TSTRING, 2, field);
        texts[i] = lua_tostring(L, -1);
    }
    return texts;
}

/* compile(newest, source) returns a table of what was made. */
static int core_compile(lua_State *L)
{
    luaL_checktype(L, 2, LUA_TTABLE);
    bb_cuda_source source = {.text = check_text(L, "text")};
    source.file = check_text(L, "file");
    source.kernel = check_text(L, "kernel");
    source.stub_header_text = check_text(L, "stub_header_text");
    source.options = check_texts(L, "options", &source.option_count);
    source.stub_headers = check_texts(L, "stub_headers", &source.stub_header_count);
    bb_compiler compiler = check_compiler(L);
    bb_compiled *compiled = bb_object_new(L, &image_class, sizeof *compiled);
    bb_error error;
    if (!bb_compile(&compiler, &source, compiled, &error))
        bb_raise(L, NULL, &error);
    lua_newtable(L);
    bb_set_string(L, "log", compiled->log);
    bb_set_string(L, "symbol", compiled->symbol);
    bb_set_string(L, "ptx", compiled->ptx);
    if (compiled->image) {
        lua_pushvalue(L, -2);
        lua_setfield(L, -2, "image");
    }
    return 1;
}

void bb_open_compiler(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"compiler", core_compiler}, {"compile", core_compile}, {0}};
    luaL_setfuncs(L, functions, 0);
    bb_class_register(L, &image_class);
    lua_pop(L, 2);
}
