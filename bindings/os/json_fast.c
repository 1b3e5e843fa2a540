/* A fast parser for a JSON object that is flat and has no escapes, as nearly every row of a record
 * is. The records of a fleet have hundreds of thousands of rows, and dkjson is 40 times slower.
 * Lines that this parser does not accept are left to dkjson. */
#include "bindings/os/os.h"

static const char *skip_space(const char *at)
{
    return at + strspn(at, " \t\r\n");
}

/* The next two functions push a value, and return the text after it and any white space. They
 * return NULL if they cannot parse it. */

static const char *push_string(lua_State *L, const char *at)
{
    if (*at != '"')
        return NULL;
    const char *end = strpbrk(at + 1, "\"\\");
    if (!end || *end != '"')
        return NULL;
    lua_pushlstring(L, at + 1, (size_t)(end - at - 1));
    return skip_space(end + 1);
}

static const char *push_value(lua_State *L, const char *at)
{
    if (strncmp(at, "true", 4) == 0) {
        lua_pushboolean(L, true);
        return skip_space(at + 4);
    }
    if (strncmp(at, "false", 5) == 0) {
        lua_pushboolean(L, false);
        return skip_space(at + 5);
    }
    char digits[64];
    size_t length = strspn(at, "0123456789.eE+-");
    if (length == 0 || length >= sizeof digits)
        return push_string(L, at);
    memcpy(digits, at, length);
    digits[length] = '\0';
    if (!lua_stringtonumber(L, digits))
        return NULL;
    int is_integer;
    lua_Integer integer = lua_tointegerx(L, -1, &is_integer);
    if (is_integer) {
        lua_pop(L, 1);
        lua_pushinteger(L, integer);
    }
    return skip_space(at + length);
}

/* decode_flat(line) returns a table, in which whole numbers are integers. It returns nothing if the
 * line is not a flat object. */
static int core_decode_flat(lua_State *L)
{
    size_t length;
    const char *line = luaL_checklstring(L, 1, &length);
    const char *at = skip_space(line);
    if (*at != '{')
        return 0;
    lua_createtable(L, 0, 64);
    do {
        at = push_string(L, skip_space(at + 1));
        if (!at || *at != ':')
            return 0;
        at = push_value(L, skip_space(at + 1));
        if (!at)
            return 0;
        lua_rawset(L, -3);
    } while (*at == ',');
    if (*at != '}' || skip_space(at + 1) != line + length)
        return 0;
    return 1;
}

void bb_open_json_fast(lua_State *L)
{
    luaL_setfuncs(L, (const luaL_Reg[]){{"decode_flat", core_decode_flat}, {0}}, 0);
}
