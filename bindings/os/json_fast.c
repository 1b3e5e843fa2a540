/* Reading a JSON object that is flat and has no escapes, as nearly every row of a record is. A
 * fleet has hundreds of thousands, and dkjson, which gets every other line, is 40 times slower. */
#include "bindings/os/os.h"

static const char *skip_space(const char *at)
{
    return at + strspn(at, " \t\r\n");
}

/* Each of these pushes a value and returns what follows it, or returns NULL. */

static const char *push_string(lua_State *L, const char *at)
{
    const char *end = *at == '"' ? strpbrk(at + 1, "\"\\") : NULL;
    if (!end || *end != '"')
        return NULL;
    lua_pushlstring(L, at + 1, (size_t)(end - at - 1));
    return skip_space(end + 1);
}

static const char *push_value(lua_State *L, const char *at)
{
    bool is_true = strncmp(at, "true", 4) == 0;
    if (is_true || strncmp(at, "false", 5) == 0) {
        lua_pushboolean(L, is_true);
        return skip_space(at + (is_true ? 4 : 5));
    }
    char digits[64];
    size_t length = strspn(at, "0123456789.eE+-");
    if (length == 0 || length >= sizeof digits)
        return push_string(L, at);
    memcpy(digits, at, length);
    digits[length] = '\0';
    if (!lua_stringtonumber(L, digits))
        return NULL;
    int is_whole;
    lua_Integer whole = lua_tointegerx(L, -1, &is_whole);
    if (is_whole) {
        lua_pop(L, 1);
        lua_pushinteger(L, whole);
    }
    return skip_space(at + length);
}

/* decode_flat(line) returns a table, in which whole numbers are integers; or nothing. */
static int core_decode_flat(lua_State *L)
{
    size_t length;
    const char *line = luaL_checklstring(L, 1, &length), *at = skip_space(line);
    if (*at != '{')
        return 0;
    lua_createtable(L, 0, 64);
    do {
        at = push_string(L, skip_space(at + 1));
        at = at && *at == ':' ? push_value(L, skip_space(at + 1)) : NULL;
        if (!at)
            return 0;
        lua_rawset(L, -3);
    } while (*at == ',');
    return *at == '}' && skip_space(at + 1) == line + length;
}

void bb_open_json_fast(lua_State *L)
{
    luaL_setfuncs(L, (const luaL_Reg[]){{"decode_flat", core_decode_flat}, {0}}, 0);
}
